#include "interpose/nccl/transfer.h"

#include <string.h>

/* By ncclDataType_t. NCCL has no name for unsigned bytes, and says "Unknown". */
static const struct {
    const char *name;
    uint8_t type, size;
} types[] = {
    {"ncclInt8", CT_TYPE_INT8, 1},
    {"Unknown", CT_TYPE_UINT8, 1},
    {"ncclInt32", CT_TYPE_INT32, 4},
    {"ncclUint32", CT_TYPE_UINT32, 4},
    {"ncclInt64", CT_TYPE_INT64, 8},
    {"ncclUint64", CT_TYPE_UINT64, 8},
    {"ncclFloat16", CT_TYPE_FLOAT16, 2},
    {"ncclFloat32", CT_TYPE_FLOAT32, 4},
    {"ncclFloat64", CT_TYPE_FLOAT64, 8},
    {"ncclBfloat16", CT_TYPE_BFLOAT16, 2},
    {"ncclFloat8e4m3", CT_TYPE_FLOAT8_E4M3, 1},
    {"ncclFloat8e5m2", CT_TYPE_FLOAT8_E5M2, 1},
};

int ct_nccl_type_named(const char *name)
{
    for (size_t i = 0; name != NULL && i < CT_LENGTH(types); i++) {
        if (strcmp(name, types[i].name) == 0)
            return (int)i;
    }
    return name != NULL && strcmp(name, "ncclUint8") == 0 ? 1 : -1;
}

static uint8_t reduction_of(int reduction)
{
    static const uint8_t built_in[] = {CT_REDUCTION_SUM, CT_REDUCTION_PRODUCT, CT_REDUCTION_MAX, CT_REDUCTION_MIN,
                                       CT_REDUCTION_AVERAGE};
    if (reduction == CT_NCCL_NO_REDUCTION)
        return CT_REDUCTION_NONE;
    return (size_t)reduction < CT_LENGTH(built_in) ? built_in[reduction] : CT_REDUCTION_CUSTOM;
}

static uint16_t unused_side(enum ct_op op, int root, int rank)
{
    if (rank < 0)
        return 0;
    switch (op) {
    case CT_OP_BROADCAST:
        return rank == root ? CT_FLAG_NO_RECV : CT_FLAG_NO_SEND;
    case CT_OP_SCATTER:
        return rank == root ? 0 : CT_FLAG_NO_SEND;
    case CT_OP_REDUCE:
    case CT_OP_GATHER:
        return rank == root ? 0 : CT_FLAG_NO_RECV;
    default:
        return 0;
    }
}

static bool is_in_place(enum ct_op op, const struct ct_nccl_transfer *transfer, uint64_t own_offset)
{
    uintptr_t send = (uintptr_t)transfer->send;
    uintptr_t recv = (uintptr_t)transfer->recv;
    if (op == CT_OP_ALL_GATHER || op == CT_OP_GATHER)
        return send == recv + own_offset;
    if (op == CT_OP_REDUCE_SCATTER || op == CT_OP_SCATTER)
        return recv == send + own_offset;
    return send == recv;
}

struct ct_args ct_nccl_transfer_args(enum ct_op op, const struct ct_nccl_transfer *transfer, int rank)
{
    bool is_known = (size_t)transfer->type < CT_LENGTH(types);
    struct ct_args args = {.object = (uintptr_t)transfer->comm,
                           .count = transfer->count,
                           .peer = transfer->peer,
                           .element_size = is_known ? types[transfer->type].size : 0,
                           .type = is_known ? types[transfer->type].type : CT_TYPE_DERIVED,
                           .reduction = reduction_of(transfer->reduction),
                           .stream = (uintptr_t)transfer->stream};
    if (ct_op_class(op) != CT_CLASS_COLLECTIVE)
        return args;

    uint64_t block = args.count * args.element_size;
    args.flags = unused_side(op, transfer->peer, rank);
    args.extra = args.flags & CT_FLAG_NO_RECV ? 0 : block;
    if (rank >= 0 && transfer->send != NULL && is_in_place(op, transfer, (uint64_t)rank * block))
        args.flags |= CT_FLAG_IN_PLACE;
    return args;
}
