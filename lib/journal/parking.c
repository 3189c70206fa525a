#include "lib/journal/parking.h"

#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/squeeze.h"

#define READABLE_WORDS 16 /* of a record, whatever its `word_count` */

struct head {
    uint64_t time, floor;
    uint64_t filled[CT_SLOT_COUNT / 64];
    uint64_t malformed;
};

static size_t word_bytes_of(const struct ct_record *record)
{
    return (record->type == CT_RECORD_NOTE ? record->word_count : CT_WORD_COUNT) * sizeof(uint64_t);
}

uint8_t *ct_decoder_pack(const struct ct_decoder *decoder, const struct ct_record *current)
{
    struct head head = {decoder->time, decoder->floor, .malformed = decoder->malformed};
    memcpy(head.filled, decoder->filled, sizeof head.filled);
    uint8_t squeezed[CT_SQUEEZE_ROOM(sizeof head + sizeof decoder->slots + sizeof decoder->note_words)];
    uint8_t *end = ct_squeeze(&head, sizeof head, squeezed);
    for (size_t i = 0; i < CT_LENGTH(head.filled); i++)
        for (uint64_t bits = head.filled[i]; bits != 0; bits &= bits - 1)
            end = ct_squeeze(&decoder->slots[64 * i + (size_t)__builtin_ctzll(bits)], sizeof(struct ct_slot), end);
    end = ct_squeeze(current->words, word_bytes_of(current), end);

    size_t size = (size_t)(end - squeezed);
    uint8_t *packed = ct_memory_allocate(1, size + current->text_length + CT_SQUEEZE_MARGIN);
    memcpy(mempcpy(packed, squeezed, size), current->text, current->text_length);
    return packed;
}

void ct_decoder_unpack(const uint8_t *packed, struct ct_decoder *decoder, struct ct_record *current)
{
    struct head head;
    const uint8_t *next = ct_unsqueeze(packed, sizeof head, &head);
    decoder->time = head.time;
    decoder->floor = head.floor;
    decoder->malformed = head.malformed;
    for (size_t i = 0; i < CT_LENGTH(head.filled); i++)
        for (uint64_t bits = decoder->filled[i] = head.filled[i]; bits != 0; bits &= bits - 1)
            next = ct_unsqueeze(next, sizeof(struct ct_slot), &decoder->slots[64 * i + (size_t)__builtin_ctzll(bits)]);

    memset(decoder->note_words, 0, READABLE_WORDS * sizeof(uint64_t));
    current->text = (const char *)ct_unsqueeze(next, word_bytes_of(current), decoder->note_words);
    current->words = decoder->note_words;
}
