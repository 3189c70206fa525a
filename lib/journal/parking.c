/* Most words of a slot are zero. So each slot in use is a byte with a bit for each word that is not, and then those
 * words. */
#include "lib/journal/parking.h"

#include <string.h>

#include "lib/base/memory.h"

#define SLOT_WORDS (sizeof(struct ct_slot) / sizeof(uint64_t))
#define READABLE_WORDS 16 /* of a record, whatever its `word_count` */

struct head {
    uint64_t time, floor;
    uint64_t filled[CT_SLOT_COUNT / 64];
    bool malformed;
};

static size_t words_of(const struct ct_record *record)
{
    return record->type == CT_RECORD_NOTE ? record->word_count : CT_WORD_COUNT;
}

static uint8_t *pack_slot(const struct ct_slot *slot, uint8_t *next)
{
    uint64_t words[SLOT_WORDS];
    memcpy(words, slot, sizeof words);
    uint8_t *mask = next++;
    *mask = 0;
    for (unsigned i = 0; i < SLOT_WORDS; i++) {
        memcpy(next, &words[i], sizeof(uint64_t));
        *mask |= (words[i] != 0) << i;
        next += words[i] != 0 ? sizeof(uint64_t) : 0;
    }
    return next;
}

static const uint8_t *unpack_slot(const uint8_t *next, struct ct_slot *slot)
{
    uint64_t words[SLOT_WORDS] = {0};
    for (unsigned mask = *next++; mask != 0; mask &= mask - 1, next += sizeof(uint64_t))
        memcpy(&words[__builtin_ctz(mask)], next, sizeof(uint64_t));
    memcpy(slot, words, sizeof words);
    return next;
}

uint8_t *ct_decoder_pack(const struct ct_decoder *decoder, const struct ct_record *current)
{
    uint8_t slots[CT_SLOT_COUNT * (1 + sizeof(struct ct_slot))], *end = slots;
    struct head head = {decoder->time, decoder->floor, .malformed = decoder->malformed};
    for (size_t i = 0; i < CT_LENGTH(head.filled); i++)
        for (uint64_t bits = head.filled[i] = decoder->filled[i]; bits != 0; bits &= bits - 1)
            end = pack_slot(&decoder->slots[64 * i + (size_t)__builtin_ctzll(bits)], end);

    size_t slot_bytes = (size_t)(end - slots), word_bytes = words_of(current) * sizeof(uint64_t);
    uint8_t *packed = ct_memory_allocate_raw(sizeof head + slot_bytes + word_bytes + current->text_length);
    uint8_t *next = mempcpy(mempcpy(packed, &head, sizeof head), slots, slot_bytes);
    memcpy(mempcpy(next, current->words, word_bytes), current->text, current->text_length);
    return packed;
}

void ct_decoder_unpack(const uint8_t *packed, struct ct_decoder *decoder, struct ct_record *current)
{
    struct head head;
    memcpy(&head, packed, sizeof head);
    decoder->time = head.time;
    decoder->floor = head.floor;
    decoder->malformed = head.malformed;
    const uint8_t *next = packed + sizeof head;
    for (size_t i = 0; i < CT_LENGTH(head.filled); i++)
        for (uint64_t bits = decoder->filled[i] = head.filled[i]; bits != 0; bits &= bits - 1)
            next = unpack_slot(next, &decoder->slots[64 * i + (size_t)__builtin_ctzll(bits)]);

    size_t word_bytes = words_of(current) * sizeof(uint64_t);
    memset(decoder->note_words, 0, READABLE_WORDS * sizeof(uint64_t));
    current->words = memcpy(decoder->note_words, next, word_bytes);
    current->text = (const char *)next + word_bytes;
}
