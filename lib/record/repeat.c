#include "lib/record/repeat.h"

void ct_repeat_remember(const struct ct_repeat_key *key)
{
    uint16_t bits = 0;
    memcpy(&bits, ct_caller.encoder.next - 3, sizeof bits);
    uint16_t position = (bits >> 2) % CT_SLOT_COUNT;
    struct ct_repeats *repeats = ct_repeats_own();
    const struct ct_known_path *path = ct_caller.known_path;
    uint64_t head = repeats->slots[position].head;
    if (bits % 4 != CT_TAG_TIMED || head >> 16 != path->path || !ct_clock_counts_cycles)
        return;
    uint32_t mark = head % CT_KEY_LIMIT;
    repeats->of_slots[position] = (struct ct_repeat){path, *key};
    repeats->marks[position] = mark;

    uint32_t hash = ct_repeat_first_hash(path->frame, *key);
    size_t other = *ct_repeat_guess(repeats, hash);
    if (ct_repeat_is_like(repeats, other, mark, *key))
        ct_repeat_follow(repeats, path->frame, mark, *key, &hash, &other);
    *ct_repeat_guess(repeats, hash) = position;
}

void ct_repeat_forget(void)
{
    struct ct_repeats *repeats = ct_repeats_own();
    if (repeats != NULL)
        memset(repeats->marks, 0, sizeof repeats->marks);
}
