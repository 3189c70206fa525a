/* Where the operations that COMMTRACE_KEEP kept stand among those that it dropped. */
#pragma once

#include "lib/model/state.h"

/* The dropped operations of one series. They count as its first ones. */
struct ct_dropped {
    uint64_t count;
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

CT_INLINE uint64_t ct_dropped_count(const struct ct_recording *recording, const struct ct_operation *operation)
{
    const struct ct_dropped *dropped = ct_map_get(&recording->dropped, ct_series_of(operation));
    return dropped != NULL ? dropped->count : 0;
}

/* How many the peer dropped of the other side of a message's series. */
uint64_t ct_dropped_count_of_peer(const struct ct_trace *trace, const struct ct_operation *operation);

/* Whether it is unknown which of its series the side is. */
bool ct_dropped_hides_place(const struct ct_trace *trace, const struct ct_location *location,
                            const struct ct_operation *operation);

/* The operation's number in its series, from 1. */
CT_INLINE uint64_t ct_series_number(const struct ct_operation *operation)
{
    return operation->sequence >= CT_FIRST_REPLAY ? operation->sequence - CT_FIRST_REPLAY + 1 : operation->sequence;
}
