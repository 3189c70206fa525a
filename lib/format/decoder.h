/* Turns the bytes of a chunk back into records, whatever those bytes are. */
#pragma once

#include <stddef.h>
#include <string.h>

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

CT_INLINE bool ct_decoder_is_filled(const struct ct_decoder *decoder, uint32_t slot)
{
    return decoder->filled[slot / 64] >> slot % 64 & 1;
}

CT_INLINE uint64_t ct_decoder_advance(struct ct_decoder *decoder, uint64_t delta)
{
    decoder->time += delta;
    return decoder->floor = decoder->time > decoder->floor ? decoder->time : decoder->floor;
}

/* Takes the record that begins with `bits`. Returns false, and takes nothing, if it is an escape or malformed. */
CT_INLINE bool ct_decoder_take_short(struct ct_decoder *decoder, uint32_t bits, struct ct_record *record)
{
    static const struct ct_words none;
    enum ct_tag tag = bits & 3;
    if (tag == CT_TAG_LEAVE) {
        decoder->next += 2;
        uint64_t time = ct_decoder_advance(decoder, (uint16_t)bits >> 2);
        *record = (struct ct_record){.type = CT_RECORD_LEAVE, .time = time, .words = none.at, .text = ""};
        return true;
    }
    uint32_t index = bits >> 2 & (CT_SLOT_COUNT - 1);
    if (CT_UNLIKELY(tag == CT_TAG_ESCAPE || !ct_decoder_is_filled(decoder, index)))
        return false;
    const struct ct_slot *slot = &decoder->slots[index];
    uint32_t key = slot->head & (CT_KEY_LIMIT - 1);
    bool is_timed = tag == CT_TAG_TIMED, is_function = key >= CT_KEY_FIRST_FUNCTION;
    if (CT_UNLIKELY(key == 0 || (is_function && !is_timed)))
        return false;

    decoder->next += is_timed ? 3 : 2;
    uint32_t delta = bits >> (2 + CT_SLOT_BITS) & ((1 << CT_TIMED_TIME_BITS) - 1);
    *record = (struct ct_record){.type = !is_timed     ? CT_RECORD_DETAIL
                                         : is_function ? CT_RECORD_ENTER
                                                       : CT_RECORD_LEAVE,
                                 .kind = key,
                                 .time = is_timed ? ct_decoder_advance(decoder, delta) : decoder->floor,
                                 .site = slot->head >> 16,
                                 .words = slot->words.at,
                                 .word_count = ct_slot_word_count(slot),
                                 .text = ""};
    return true;
}

/* Does the work of ct_decoder_next for most records, with no call. For the others it returns false, and takes nothing.
 */
CT_INLINE bool ct_decoder_next_quickly(struct ct_decoder *decoder, struct ct_record *record)
{
    uint32_t bits;
    if (CT_UNLIKELY(decoder->stop - decoder->next < (ptrdiff_t)sizeof bits))
        return false;
    memcpy(&bits, decoder->next, sizeof bits);
    return ct_decoder_take_short(decoder, bits, record);
}
