/* The shortest way to record an entry: that of a call which repeats an earlier one, from the same path.
 *
 * Most of what a wrapper does before the real call goes into turning arguments into a slot, and finding that slot's
 * position. So a thread remembers both for each path and raw arguments, which are the key. When a key comes
 * again, and the slot and the call path are still the same, only the time and the position are left to write.
 *
 * That suits a function whose entry is one record that depends on nothing but its key. */
#pragma once

#include "lib/record/call.h"
#include "lib/stack/path.h"

#define CT_REPEAT_BITS 7
#define CT_REPEAT_WORDS 5 /* of a slot */

struct ct_repeat_key {
    uint64_t at[4];
};

struct ct_repeat {
    const struct ct_function *function;
    struct ct_repeat_key key;
    const struct ct_slot *slot;
    uint32_t bits; /* of the record, but for its time */
    uint64_t head, words[CT_REPEAT_WORDS];
} __attribute__((aligned(128)));

/* A thread's table lies behind its encoder's slots. */
#define CT_REPEAT_BYTES (sizeof(struct ct_repeat) << CT_REPEAT_BITS)

CT_INLINE struct ct_repeat *ct_repeat_find(uint64_t path, struct ct_repeat_key key)
{
    uint64_t mixed = (path + key.at[0] + (key.at[2] << 20) + key.at[3] * 9) * 0x9e3779b97f4a7c15U;
    return (struct ct_repeat *)(ct_caller.encoder.slots + CT_SLOT_COUNT) + (mixed >> (64 - CT_REPEAT_BITS));
}

CT_INLINE bool ct_repeat_holds(const struct ct_repeat *repeat, struct ct_repeat_key key)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < CT_LENGTH(key.at); i++) {
        if (CT_UNLIKELY(repeat->key.at[i] != key.at[i]))
            return false;
    }
    const struct ct_slot *slot = repeat->slot;
#pragma GCC unroll 5
    for (size_t i = 0; i < CT_REPEAT_WORDS; i++) {
        if (CT_UNLIKELY(slot->words.at[i] != repeat->words[i]))
            return false;
    }
    return slot->head == repeat->head;
}

/* Does the work of ct_call_begin and ct_call_enter, or nothing. It calls no function, so its caller saves few
 * registers. */
CT_INLINE bool ct_repeat_try(const struct ct_function *function, struct ct_repeat_key key)
{
    struct ct_encoder *encoder = &ct_caller.encoder;
    if (CT_UNLIKELY(!ct_call_may_begin(function) || !ct_encoder_is_open(encoder)))
        return false;
    uint64_t path = ct_path_recall(__builtin_frame_address(0));
    const struct ct_repeat *repeat = ct_repeat_find(path, key);
    if (CT_UNLIKELY(repeat->function != function || !ct_repeat_holds(repeat, key) || path != repeat->head >> 16 ||
                    !ct_clock_counts_cycles))
        return false;
    uint64_t time = ct_clock_now();
    uint64_t delta = time - encoder->time;
    if (CT_UNLIKELY(delta >> CT_TIMED_TIME_BITS != 0))
        return false;
    encoder->time = time;
    ct_encoder_publish(encoder, repeat->bits | (uint32_t)delta << (2 + CT_SLOT_BITS), 3);
    ct_caller.frame = CT_CALL_FRAME;
    ct_caller.return_address = CT_CALL_SITE;
    return true;
}

void ct_repeat_remember(const struct ct_function *function, const struct ct_repeat_key *key);

/* For the general way, after its entry. `before` is where the encoder's next record went before that. An entry of three
 * bytes has named a slot that was there already, and has no details: so the call repeats, and may be remembered. */
CT_INLINE void ct_repeat_note(const struct ct_function *function, const uint8_t *before, struct ct_repeat_key key)
{
    if (ct_encoder_is_open(&ct_caller.encoder) && ct_caller.encoder.next == before + 3)
        ct_repeat_remember(function, &key);
}
