/* Turns the bytes of a chunk back into records, whatever those bytes are. */
#pragma once

#include "lib/format/format.h"

/* No record is longer than this, but for notes. */
#define CT_DECODER_MARGIN 128

struct ct_decoder {
    const uint8_t *next, *end;
    const uint8_t *stop; /* no record is begun from here on */
    uint64_t time;       /* as the chunk tells it */
    uint64_t floor;      /* the time of the last record, which no later one may fall below */
    bool malformed;
    uint64_t filled[CT_SLOT_COUNT / 64]; /* a bit for each slot in use; the others hold anything, and count as zeros */
    struct ct_slot slots[CT_SLOT_COUNT];
    uint64_t note_words[CT_NOTE_MAX_WORDS];
};

/* Starts on a whole chunk. Before its stream's first chunk, `floor` must be 0. */
void ct_decoder_begin(struct ct_decoder *decoder, const uint8_t *bytes, size_t size);

/* Goes on in the same chunk, with other bytes that begin where `next` was. Unless they reach the chunk's end, decoding
 * stops before a record that they may hold only in part. */
void ct_decoder_continue(struct ct_decoder *decoder, const uint8_t *bytes, size_t size, bool reach_end);

/* False at the end of the bytes, or where they are malformed. */
bool ct_decoder_next(struct ct_decoder *decoder, struct ct_record *record);
