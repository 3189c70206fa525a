/* The shortest way to record an entry: that of a call which repeats an earlier one, from the same path.
 *
 * Most of what a wrapper does before the real call goes into finding its path, turning arguments into a slot, and
 * finding that slot's position. So for each slot, a thread remembers the raw arguments and the known path of the call
 * that named it last, and marks the slot with the function's key. When they come again, and the encoder has not cleared
 * the mark, only the time and the position are left to write.
 *
 * That suits a function whose entry is one record that depends on nothing but those arguments. */
#pragma once

#include "lib/record/call.h"
#include "lib/stack/path.h"

#define CT_REPEAT_HASH_BITS 11
#define CT_REPEAT_MAX_HOPS 4

/* The raw arguments. */
struct ct_repeat_key {
    uint64_t words[3];
    uint32_t numbers[2];
};

struct ct_repeat {
    const struct ct_known_path *path;
    struct ct_repeat_key key;
} __attribute__((aligned(64)));

/* What the encoder of a thread points into. */
struct ct_repeats {
    struct ct_slot slots[CT_SLOT_COUNT];
    uint32_t marks[CT_SLOT_COUNT];
    uint16_t positions[1 << CT_REPEAT_HASH_BITS]; /* only guesses */
    struct ct_repeat of_slots[CT_SLOT_COUNT];     /* valid while the slot has a mark */
};

CT_INLINE struct ct_repeats *ct_repeats_own(void)
{
    return (struct ct_repeats *)ct_caller.encoder.slots;
}

CT_INLINE uint32_t ct_repeat_mix(uint32_t hash, uint64_t word)
{
    return (hash + (uint32_t)word) * 0x9e3779b1U;
}

CT_INLINE uint32_t ct_repeat_first_hash(const void *frame, struct ct_repeat_key key)
{
    return ct_repeat_mix(key.numbers[0] * 0x10003 + key.numbers[1] * 0x1000193,
                         (uintptr_t)frame + ct_path_return_address(frame) + key.words[0] + key.words[1] + key.words[2]);
}

CT_INLINE uint16_t *ct_repeat_guess(struct ct_repeats *repeats, uint32_t hash)
{
    return &repeats->positions[hash >> (32 - CT_REPEAT_HASH_BITS)];
}

/* Whether the call that a slot remembers had this function and these arguments. */
CT_INLINE bool ct_repeat_is_like(const struct ct_repeats *repeats, size_t position, uint32_t mark,
                                 struct ct_repeat_key key)
{
    const struct ct_repeat_key *held = &repeats->of_slots[position].key;
    return CT_LIKELY(repeats->marks[position] == mark) && CT_LIKELY(held->words[0] == key.words[0]) &&
           CT_LIKELY(held->words[1] == key.words[1]) && CT_LIKELY(held->words[2] == key.words[2]) &&
           CT_LIKELY(held->numbers[0] == key.numbers[0]) && CT_LIKELY(held->numbers[1] == key.numbers[1]);
}

/* Goes on from a like call to the one that also has this path, and returns whether there is one. Either way, `*hash`
 * then leads to its place. Two callers of the program's own wrapper begin with the same hash, so as in ct_path_search,
 * the word of the stack that differs is mixed in. */
CT_INLINE bool ct_repeat_follow(struct ct_repeats *repeats, const void *frame, uint32_t mark, struct ct_repeat_key key,
                                uint32_t *hash, size_t *position)
{
    for (int hops = 0;; hops++) {
        const struct ct_known_path *path = repeats->of_slots[*position].path;
        if (!ct_path_starts_at(path, frame))
            return false;
        const uint64_t *changed = ct_path_compare(path, frame);
        if (CT_LIKELY((const void *)changed == path))
            return true;
        *hash = ct_repeat_mix(*hash, *changed);
        *position = *ct_repeat_guess(repeats, *hash);
        if (hops == CT_REPEAT_MAX_HOPS || !ct_repeat_is_like(repeats, *position, mark, key))
            return false;
    }
}

/* Does the work of ct_call_begin and ct_call_enter, or nothing. It calls no function, so its caller saves few
 * registers. */
CT_INLINE bool ct_repeat_try(const struct ct_function *function, struct ct_repeat_key key)
{
    struct ct_encoder *encoder = &ct_caller.encoder;
    uint32_t ready = atomic_load_explicit(&function->ready, memory_order_relaxed);
    if (CT_UNLIKELY(ready == 0) || CT_UNLIKELY(ct_caller.frame != CT_FRAME_NONE))
        return false;
    const void *frame = __builtin_frame_address(0);
    struct ct_repeats *repeats = ct_repeats_own();
    uint32_t hash = ct_repeat_first_hash(frame, key);
    size_t position = *ct_repeat_guess(repeats, hash);
    if (!ct_repeat_is_like(repeats, position, ready, key))
        return false;
    if (!ct_clock_counts_cycles)
        __builtin_unreachable(); /* With another clock, nothing is remembered. */
    /* A processor reads its counter only once all before is done, but meanwhile goes on with what comes after. So the
     * stack is compared afterwards, which hides a dozen of its words. */
    uint64_t time = ct_clock_now();
    if (CT_UNLIKELY(!ct_repeat_follow(repeats, frame, ready, key, &hash, &position)))
        return false;
    ct_caller.frame = CT_CALL_FRAME;
    ct_caller.return_address = CT_CALL_SITE;
    if (CT_LIKELY(ct_encoder_is_open(encoder)) && ct_encoder_try_timed_at(encoder, time, (unsigned)position))
        return true;
    ct_caller.frame = CT_FRAME_NONE;
    return false;
}

void ct_repeat_remember(const struct ct_repeat_key *key);

/* For the general way, after its entry. `before` is where the encoder's next record went before that. An entry of three
 * bytes has named a slot that was there already, and has no details: so the call repeats, and may be remembered. */
CT_INLINE void ct_repeat_note(const uint8_t *before, struct ct_repeat_key key)
{
    if (ct_encoder_is_open(&ct_caller.encoder) && ct_caller.encoder.next == before + 3 && ct_caller.known_path != NULL)
        ct_repeat_remember(&key);
}

/* For when the thread's known paths are gone. */
void ct_repeat_forget(void);
