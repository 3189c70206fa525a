#include "lib/record/repeat.h"

void ct_repeat_remember(const struct ct_function *function, const struct ct_repeat_key *key)
{
    uint16_t bits = 0;
    memcpy(&bits, ct_caller.encoder.next - 3, sizeof bits);
    bits %= CT_SLOT_COUNT << 2;
    const struct ct_slot *slot = &ct_caller.encoder.slots[bits >> 2];
    if (bits % 4 != CT_TAG_TIMED || ct_slot_word_count(slot) > CT_REPEAT_WORDS)
        return;
    struct ct_repeat *repeat = ct_repeat_find(slot->head >> 16, *key);
    repeat->function = function;
    repeat->key = *key;
    repeat->slot = slot;
    repeat->bits = bits;
    repeat->head = slot->head;
    memcpy(repeat->words, slot->words.at, sizeof repeat->words);
}
