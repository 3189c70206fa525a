/* What follows from the arguments of an operation. */
#pragma once

#include "lib/model/event.h"

/* The position in comm->members of what the operation's member calls `rank`; or CT_PEER_NONE, CT_PEER_ANY. */
CT_INLINE int32_t ct_operation_position(const struct ct_operation *operation, int32_t rank)
{
    const struct ct_comm *comm = operation->comm;
    if (CT_UNLIKELY(rank < 0))
        return rank == CT_PEER_ANY ? rank : rank == CT_PEER_THIS_ROOT ? operation->self : CT_PEER_NONE;
    if (comm == NULL)
        return rank;
    /* On an inter-communicator, ranks name the other group. */
    bool names_second = comm->first_group_size < comm->size && (uint32_t)operation->self < comm->first_group_size;
    uint32_t position = (uint32_t)rank + (names_second ? comm->first_group_size : 0);
    return position < (names_second ? comm->size : comm->first_group_size) ? (int32_t)position : CT_PEER_NONE;
}

/* Sets everything that follows from the arguments (peer, tag, type, count, sizes, stream, low flags) in an operation
 * whose `op`, `flags`, `comm` and `self` are set. */
void ct_operation_describe(const struct ct_args *args, struct ct_operation *operation);

/* Takes in the words of a CT_DETAIL_STATUS or CT_DETAIL_COMPLETE. */
void ct_operation_apply_status(uint64_t bytes, uint64_t source_and_tag, struct ct_operation *operation);

CT_INLINE bool ct_op_has_root(enum ct_op op)
{
    return op == CT_OP_BROADCAST || op == CT_OP_GATHER || op == CT_OP_SCATTER || op == CT_OP_REDUCE;
}

/* The member that the operation's `peer` means, or NULL. */
CT_INLINE const struct ct_member *ct_operation_peer(const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    return comm != NULL && (uint32_t)operation->peer < comm->size ? &comm->members[operation->peer] : NULL;
}

/* The global rank of its peer or root; or CT_PEER_ANY, or CT_PEER_NONE if it has none or it is unknown. */
CT_INLINE int32_t ct_operation_peer_rank(const struct ct_operation *operation)
{
    const struct ct_member *peer = ct_operation_peer(operation);
    return peer != NULL ? peer->rank : operation->peer == CT_PEER_ANY ? CT_PEER_ANY : CT_PEER_NONE;
}
