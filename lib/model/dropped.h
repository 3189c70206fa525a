/* Where the operations that COMMTRACE_KEEP kept stand among those that it dropped. */
#pragma once

#include "lib/model/state.h"

/* The dropped operations of one series. They count as its first ones. */
struct ct_dropped {
    uint64_t count;
    uint64_t highest;    /* of their numbers; above `count` where carried operations lie among them */
    uint64_t last_ticks; /* a kept one that was posted up to then may have come before some of them */
};

/* Names the series in which a member counts a collective, send or receive. It must have a communicator. */
CT_INLINE struct ct_key ct_series_of(const struct ct_operation *operation)
{
    _Static_assert(CT_MAX_RANKS < 1 << 24, "room for a peer and four bits");
    uint32_t flags = operation->flags;
    uint32_t kind = flags & CT_FLAG_CAPTURED ? 1 : 0, tag = 0;
    if (operation->op == CT_OP_SEND || operation->op == CT_OP_RECV) {
        kind |= (operation->op == CT_OP_SEND ? 2 : 0) | (flags & CT_FLAG_ON_STREAM ? 4 : 0) |
                (flags & CT_FLAG_PARTITIONED ? 8 : 0) | (uint32_t)(operation->peer + 3) << 4;
        tag = flags & CT_FLAG_ON_STREAM ? 0 : (uint32_t)operation->tag;
    }
    return (struct ct_key){ct_word_pair(operation->comm->index, (uint32_t)operation->self), ct_word_pair(kind, tag)};
}

CT_INLINE bool ct_series_is_of_messages(struct ct_key series)
{
    return (uint32_t)series.low >> 4 != 0;
}

/* A number for an operation, such that those of a message's two ends add up to 0, and so do those of a collective's
 * members if they agree on its arguments. A checkpoint has the sum of its operations' numbers.
 *
 * Say rank 0's checkpoint covers 10 barriers and rank 1's only 8. Rank 1's ninth and tenth are then orphans. If their
 * numbers and the two sums add up to 0, nothing in the records that were not read is left over or disputed. */
uint64_t ct_balance_of(const struct ct_trace *trace, const struct ct_operation *operation);

/* Forgets the orphans of an earlier pass. */
void ct_balance_reset(struct ct_trace *trace);

CT_INLINE uint64_t ct_dropped_count(const struct ct_recording *recording, const struct ct_operation *operation)
{
    const struct ct_dropped *dropped = ct_map_get(&recording->dropped, ct_series_of(operation));
    return dropped != NULL ? dropped->count : 0;
}

/* Under this key, `true_numbers` has the number of a carried operation that counting would give another. */
CT_INLINE struct ct_key ct_series_place(struct ct_key series, uint64_t sequence)
{
    return ct_key_of(&series, sizeof series, sequence);
}

/* Up to which one the peer dropped the other side of a message's series. */
uint64_t ct_dropped_count_of_peer(const struct ct_trace *trace, const struct ct_operation *operation);

/* Whether it is unknown which of its series the side is. */
bool ct_dropped_hides_place(const struct ct_trace *trace, const struct ct_location *location,
                            const struct ct_operation *operation);

/* The operation's number in its series, from 1. */
CT_INLINE uint64_t ct_series_number(const struct ct_operation *operation)
{
    return operation->sequence >= CT_FIRST_REPLAY ? operation->sequence - CT_FIRST_REPLAY + 1 : operation->sequence;
}
