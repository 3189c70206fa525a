/* What follows from the arguments of an operation. */
#pragma once

#include "lib/format/signature.h"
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

CT_INLINE bool ct_op_has_root(enum ct_op op)
{
    return op == CT_OP_BROADCAST || op == CT_OP_GATHER || op == CT_OP_SCATTER || op == CT_OP_REDUCE;
}

/* `size` is the block that the member gives, and `extra` as in struct ct_args. */
void ct_operation_measure_collective(uint64_t size, uint64_t extra, struct ct_operation *operation);

/* Sets everything that follows from the arguments (peer, tag, type, count, sizes, stream, low flags) in an operation
 * whose `op`, `flags`, `comm` and `self` are set. */
CT_INLINE void ct_operation_describe(const struct ct_args *args, struct ct_operation *operation)
{
    enum ct_op_class op_class = ct_op_class(operation->op);
    bool has_peer = op_class == CT_CLASS_POINT || op_class == CT_CLASS_RMA || op_class == CT_CLASS_RMA_SYNC ||
                    ct_op_has_root(operation->op);
    operation->flags |= args->flags;
    operation->peer = has_peer ? ct_operation_position(operation, args->peer) : CT_PEER_NONE;
    operation->flags |= args->peer == CT_PEER_ANY && operation->op == CT_OP_RECV ? CT_FLAG_ANY_SOURCE : 0;
    operation->tag = args->tag;
    operation->signature = operation->recv_signature = ct_signature_of(args->type);
    operation->element_size = args->element_size;
    operation->balance = 0;
    operation->type = args->type;
    operation->reduction = args->reduction;
    operation->count = args->count;
    operation->bytes = operation->flags & CT_FLAG_IN_KERNEL ? args->count : args->count * args->element_size;
    operation->send_block = operation->recv_block = operation->sent = operation->received = 0;
    operation->extra = args->extra;
    operation->stream = args->stream;
    if (op_class == CT_CLASS_COLLECTIVE) {
        operation->flags |= CT_FLAG_COLLECTIVE;
        ct_operation_measure_collective(operation->bytes, args->extra, operation);
    }
}

/* Takes in the words of a CT_DETAIL_STATUS or CT_DETAIL_COMPLETE. */
CT_INLINE void ct_operation_apply_status(uint64_t bytes, uint64_t source_and_tag, struct ct_operation *operation)
{
    enum ct_op op = operation->op;
    if (op == CT_OP_FILE_READ || op == CT_OP_FILE_WRITE)
        operation->bytes = bytes;
    if ((op != CT_OP_RECV && op != CT_OP_PROBE) || (operation->flags & (CT_FLAG_PARTITIONED | CT_FLAG_NO_STATUS)))
        return;
    operation->bytes = bytes;
    if (operation->peer == CT_PEER_ANY)
        operation->peer = ct_operation_position(operation, (int32_t)source_and_tag);
    if (operation->tag == CT_TAG_ANY)
        operation->tag = (int32_t)(source_and_tag >> 32);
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
