/* Turns one stream's records into the bytes of its current chunk.
 *
 * The ct_encoder_try_* functions are the hot path. They take no lock, allocate nothing, make no system call and call
 * no function. Each writes a whole record and returns true, or writes nothing, and the caller makes room and uses the
 * general form. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "lib/format/format.h"

/* The most that one record other than a note can take, with its time and the filling of its slot. */
#define CT_RECORD_MAX_BYTES 128

struct ct_encoder {
    uint8_t *next;
    uint8_t *limit; /* a record may start below it; NULL shuts the hot path */
    uint64_t time;  /* of the last record */
    struct ct_slot *slots;
    uint8_t *start;
    _Atomic uint32_t *published; /* how many bytes of the chunk hold whole records */
    uint32_t *marks;             /* NULL, or a word of the owner's for each slot. It is cleared when the slot changes */
};

/* Begins an empty chunk of CT_CHUNK_CAPACITY bytes. `slots` must be set, and `limit` is left to the caller. */
void ct_encoder_begin(struct ct_encoder *encoder, uint8_t *chunk, _Atomic uint32_t *published);

CT_INLINE void ct_encoder_open(struct ct_encoder *encoder)
{
    encoder->limit = encoder->start + CT_CHUNK_ROOM - CT_RECORD_MAX_BYTES;
}

/* The most that a note takes. */
size_t ct_encoder_note_bytes(size_t word_count, size_t text_length);

CT_INLINE bool ct_encoder_has_room(const struct ct_encoder *encoder, size_t bytes)
{
    return encoder->start != NULL && (size_t)(encoder->next - encoder->start) + bytes < CT_CHUNK_ROOM;
}

/* The general forms. A time before that of the last record is raised to it. */
void ct_encoder_timed(struct ct_encoder *encoder, uint64_t time, const struct ct_slot *slot);
void ct_encoder_detail(struct ct_encoder *encoder, const struct ct_slot *slot);
void ct_encoder_leave(struct ct_encoder *encoder, uint64_t time);
void ct_encoder_note(struct ct_encoder *encoder, const struct ct_record *note);

/* Leaves out the trailing words that the compiler knows to be zero, so the hot path neither hashes nor compares them.
 */
CT_INLINE unsigned ct_words_in_use(struct ct_words words)
{
    unsigned count = 0;
#pragma GCC unroll 7
    for (unsigned i = 0; i < CT_WORD_COUNT; i++) {
        if (!__builtin_constant_p(words.at[i]) || words.at[i] != 0)
            count = i + 1;
    }
    return count;
}

/* The variants of one call site, or of one kind of detail, lie in 128 neighbouring slots. So a site whose tag or size
 * never repeats cannot displace all the others, and a new variant finds a similar one to be written against. */
#define CT_SLOT_VARIANT_BITS 7

CT_INLINE unsigned ct_slot_position(const struct ct_slot *slot, unsigned word_count)
{
    const uint64_t golden = 0x9e3779b97f4a7c15U;
    uint64_t mixed = 0;
#pragma GCC unroll 7
    for (unsigned i = 0; i < word_count; i++)
        mixed = mixed * 5 + slot->words.at[i];
    return (unsigned)((slot->head * golden >> (64 - CT_SLOT_BITS)) ^ (mixed * golden >> (64 - CT_SLOT_VARIANT_BITS)));
}

CT_INLINE bool ct_encoder_holds(const struct ct_encoder *encoder, const struct ct_slot *slot, unsigned word_count,
                                unsigned position)
{
    const struct ct_slot *held = &encoder->slots[position];
    if (CT_UNLIKELY(held->head != slot->head))
        return false;
#pragma GCC unroll 7
    for (unsigned i = 0; i < word_count; i++) {
        if (CT_UNLIKELY(held->words.at[i] != slot->words.at[i]))
            return false;
    }
    return true;
}

/* The release store orders the record's bytes before its publication, for the drain thread and for whoever reads the
 * spool after a crash. The bytes past `size` are overwritten by the next record. */
CT_INLINE void ct_encoder_publish(struct ct_encoder *encoder, uint32_t bits, size_t size)
{
    uint8_t *next = encoder->next;
    uint32_t used = (uint32_t)(next + size - encoder->start);
    _Atomic uint32_t *published = encoder->published;
    encoder->next = next + size;
    memcpy(next, &bits, sizeof bits);
    atomic_store_explicit(published, used, memory_order_release);
}

CT_INLINE bool ct_encoder_is_open(const struct ct_encoder *encoder)
{
    return (uintptr_t)encoder->next < (uintptr_t)encoder->limit;
}

/* These four need ct_encoder_is_open. The first is for a slot that is known to be at `position`. */
CT_INLINE bool ct_encoder_try_timed_at(struct ct_encoder *encoder, uint64_t time, unsigned position)
{
    uint64_t delta = time - encoder->time;
    if (CT_UNLIKELY(delta >= 1U << CT_TIMED_TIME_BITS))
        return false;
    encoder->time = time;
    ct_encoder_publish(encoder, CT_TAG_TIMED + (position + ((uint32_t)delta << CT_SLOT_BITS)) * 4, 3);
    return true;
}

CT_INLINE bool ct_encoder_try_timed(struct ct_encoder *encoder, uint64_t time, const struct ct_slot *slot,
                                    unsigned word_count)
{
    unsigned position = ct_slot_position(slot, word_count);
    return ct_encoder_holds(encoder, slot, word_count, position) && ct_encoder_try_timed_at(encoder, time, position);
}

CT_INLINE bool ct_encoder_try_detail(struct ct_encoder *encoder, const struct ct_slot *slot, unsigned word_count)
{
    unsigned position = ct_slot_position(slot, word_count);
    if (CT_UNLIKELY(!ct_encoder_holds(encoder, slot, word_count, position)))
        return false;
    ct_encoder_publish(encoder, CT_TAG_DETAIL + position * 4, 2);
    return true;
}

CT_INLINE bool ct_encoder_try_leave(struct ct_encoder *encoder, uint64_t time)
{
    uint64_t delta = time - encoder->time;
    if (CT_UNLIKELY(delta >= 1U << CT_LEAVE_TIME_BITS))
        return false;
    encoder->time = time;
    ct_encoder_publish(encoder, CT_TAG_LEAVE | (uint32_t)delta << 2, 2);
    return true;
}
