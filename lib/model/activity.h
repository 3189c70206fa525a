/* What the analyses take an event or an operation to be. They must all agree on it. */
#pragma once

#include "lib/model/event.h"

#define CT_PATTERN_ALL_TO_ALL "all-to-all"

/* Point-to-point, collective, one-sided and file operations, and the calls that complete them. Not set-up. */
CT_INLINE bool ct_activity_is_communication(enum ct_op op)
{
    enum ct_op_class class = ct_op_class(op);
    return class >= CT_CLASS_POINT && class <= CT_CLASS_IO;
}

/* Those, and cuBLAS and copies: what a program is run for, as against set-up and synchronization. */
bool ct_activity_moves_data(enum ct_op op);

/* Several of the next three are asked of every call, so a region gets the answers as traits when it is made. */
uint32_t ct_activity_traits(const struct ct_region *region);

/* MPI_Init, ncclCommInitRank and the like; and the calls that undo them. */
CT_INLINE bool ct_activity_starts_up(const struct ct_region *function)
{
    return function->traits & CT_TRAIT_STARTS_UP;
}

CT_INLINE bool ct_activity_shuts_down(const struct ct_region *function)
{
    return function->traits & CT_TRAIT_SHUTS_DOWN;
}

/* A call that only queues work on a stream does not communicate itself. */
CT_INLINE bool ct_activity_function_communicates(const struct ct_region *function)
{
    return function->traits & CT_TRAIT_COMMUNICATES;
}

bool ct_activity_gpu_communicates(const struct ct_event *event);

/* Whether the time of a call or of GPU work is communication. That of one that never ended is not: there is no telling
 * its waiting from its transfer. */
CT_INLINE bool ct_activity_communicates(const struct ct_event *event)
{
    if (CT_UNLIKELY(event->flags & CT_EVENT_CUT_SHORT))
        return false;
    return event->kind == CT_EVENT_CALL ? ct_activity_function_communicates(event->region)
                                        : event->kind == CT_EVENT_GPU && ct_activity_gpu_communicates(event);
}

/* Whether GPU work is a kernel of the program's own, or one that cuBLAS computes with. Those with which a library sets
 * itself up, as NVSHMEM's init and malloc do, are neither this nor communication. */
bool ct_activity_computes(const struct ct_event *event);

/* Each operation is counted in one of its phases: 1 there, -1 where that is taken back, and 0 in the others. Whatever
 * receives is counted when it ends, since only then is its size known; stream operations each time they run. */
CT_INLINE int ct_activity_weight(const struct ct_event *event, const struct ct_operation *operation)
{
    if (operation->op == CT_OP_PROBE)
        return 0;

    bool receives = operation->op == CT_OP_RECV || operation->op == CT_OP_FILE_READ;
    switch (operation->phase) {
    case CT_PHASE_WHOLE:
        return !(receives && event->flags & CT_EVENT_CUT_SHORT) && !(event->flags & CT_EVENT_NOT_STARTED);
    case CT_PHASE_POST:
        return !receives;
    case CT_PHASE_COMPLETE:
        return receives;
    case CT_PHASE_CANCEL:
        return receives ? 0 : -1;
    default:
        return 0;
    }
}

/* One operation's part of the time of the GPU work that carried it. */
struct ct_share {
    const struct ct_event *event;
    bool by_own_times;
    double total, given;
    int64_t given_ns;
};

/* Call ct_share_next for each operation in turn; the parts add up to the event's time. They follow the operations' own
 * times where NCCL told them all, and else their sizes. */
struct ct_share ct_share_begin(const struct ct_event *event);
int64_t ct_share_next(struct ct_share *share, const struct ct_operation *operation);

/* 0 for no bytes, and n for sizes from 2^(n-1) to just under 2^n. */
static inline unsigned ct_activity_size_class(uint64_t bytes)
{
    return bytes ? 64 - (unsigned)__builtin_clzll(bytes) : 0;
}

/* The member that `peer` means, or NULL. */
static inline const struct ct_member *ct_activity_member(const struct ct_comm *comm, int32_t peer)
{
    return comm && peer >= 0 && (uint32_t)peer < comm->size ? &comm->members[peer] : NULL;
}
