#include "lib/format/decoder.h"

#include <string.h>

#define NOTE_READABLE_WORDS 16

void ct_decoder_begin(struct ct_decoder *decoder, const uint8_t *bytes, size_t size)
{
    memset(decoder->filled, 0, sizeof decoder->filled);
    decoder->time = 0;
    decoder->malformed = false;
    ct_decoder_continue(decoder, bytes, size, true);
}

void ct_decoder_continue(struct ct_decoder *decoder, const uint8_t *bytes, size_t size, bool reach_end)
{
    decoder->next = bytes;
    decoder->end = bytes + size;
    decoder->stop = reach_end ? decoder->end : size > CT_DECODER_MARGIN ? decoder->end - CT_DECODER_MARGIN : bytes;
}

/* Ends the chunk. Reading on is harmless, and gives zeros. */
static uint32_t reject(struct ct_decoder *decoder)
{
    decoder->malformed = true;
    decoder->next = decoder->end;
    return 0;
}

CT_INLINE uint32_t take_bits(struct ct_decoder *decoder, size_t size)
{
    const uint8_t *next = decoder->next;
    if (CT_UNLIKELY((size_t)(decoder->end - next) < size))
        return reject(decoder);
    decoder->next = next + size;
    return next[0] | (size > 1 ? (uint32_t)next[1] << 8 : 0) | (size > 2 ? (uint32_t)next[2] << 16 : 0);
}

static uint64_t take_varint(struct ct_decoder *decoder)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint32_t byte = take_bits(decoder, 1);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return reject(decoder);
}

static void take_fill(struct ct_decoder *decoder)
{
    uint32_t bits = take_bits(decoder, 3);
    uint32_t index = bits >> 4 & (CT_SLOT_COUNT - 1), changed = bits >> 16;
    uint32_t original = bits >> 4 & CT_FILL_COPIES ? take_bits(decoder, 2) & (CT_SLOT_COUNT - 1) : index;
    struct ct_slot *slot = &decoder->slots[index];
    if (!ct_decoder_is_filled(decoder, original))
        *slot = (struct ct_slot){0};
    else if (original != index)
        *slot = decoder->slots[original];
    decoder->filled[index / 64] |= 1ULL << index % 64;
    if (changed & 1)
        slot->head ^= take_varint(decoder);
    for (unsigned i = 0; i < CT_WORD_COUNT; i++) {
        if (changed >> (i + 1) & 1)
            slot->words.at[i] ^= take_varint(decoder);
    }
}

static bool take_note(struct ct_decoder *decoder, struct ct_record *record)
{
    take_bits(decoder, 1);
    uint64_t kind = take_varint(decoder);
    uint64_t delta = take_varint(decoder);
    uint64_t word_count = take_varint(decoder);
    uint64_t text_length = take_varint(decoder);
    if (kind > UINT32_MAX || word_count > CT_NOTE_MAX_WORDS || text_length > CT_NOTE_MAX_TEXT)
        return reject(decoder);
    memset(decoder->note_words, 0, NOTE_READABLE_WORDS * sizeof(uint64_t));
    for (uint64_t i = 0; i < word_count; i++)
        decoder->note_words[i] = take_varint(decoder);
    if (decoder->malformed || text_length > (size_t)(decoder->end - decoder->next))
        return reject(decoder);

    *record = (struct ct_record){.type = CT_RECORD_NOTE,
                                 .kind = (uint32_t)kind,
                                 .time = ct_decoder_advance(decoder, delta),
                                 .words = decoder->note_words,
                                 .word_count = (uint32_t)word_count,
                                 .text_length = (uint32_t)text_length,
                                 .text = (const char *)decoder->next};
    decoder->next += text_length;
    return true;
}

/* A note may be longer than the margin. If it runs past bytes that do not reach the chunk's end, it is left for later.
 */
static bool try_note(struct ct_decoder *decoder, struct ct_record *record)
{
    const uint8_t *begin = decoder->next;
    if (take_note(decoder, record))
        return true;
    if (decoder->stop != decoder->end) {
        decoder->next = begin;
        decoder->malformed = false;
    }
    return false;
}

bool ct_decoder_next(struct ct_decoder *decoder, struct ct_record *record)
{
    while (decoder->next < decoder->stop) {
        const uint8_t *begin = decoder->next;
        unsigned first = *begin;
        if ((first & 3) != CT_TAG_ESCAPE) {
            uint32_t bits = (first & 3) == CT_TAG_TIMED ? take_bits(decoder, 3) : take_bits(decoder, 2);
            if (decoder->malformed)
                return false;
            decoder->next = begin;
            return ct_decoder_take_short(decoder, bits, record) || reject(decoder);
        }
        switch ((enum ct_escape)(first >> 2 & 3)) {
        case CT_ESCAPE_SKIP:
            decoder->time += (uint64_t)(take_bits(decoder, 2) >> 4) << CT_TIMED_TIME_BITS;
            break;
        case CT_ESCAPE_TIME:
            take_bits(decoder, 1);
            decoder->time += take_varint(decoder);
            break;
        case CT_ESCAPE_FILL:
            take_fill(decoder);
            break;
        case CT_ESCAPE_NOTE:
            return try_note(decoder, record);
        }
    }
    return false;
}
