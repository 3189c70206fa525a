/* Turns the bytes of a chunk back into records, whatever those bytes are. */
#pragma once

#include "lib/format/format.h"

struct ct_decoder {
    const uint8_t *next, *end;
    uint64_t time;  /* as the chunk tells it */
    uint64_t floor; /* the time of the last record, which no later one may fall below */
    bool malformed;
    struct ct_slot slots[CT_SLOT_COUNT];
    uint64_t note_words[CT_NOTE_MAX_WORDS];
};

/* The decoder must be all zeros before its stream's first chunk. */
void ct_decoder_begin(struct ct_decoder *decoder, const uint8_t *bytes, size_t size);

/* False at the end of the chunk, or where it is malformed. */
bool ct_decoder_next(struct ct_decoder *decoder, struct ct_record *record);
