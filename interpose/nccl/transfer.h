/* An NCCL operation in the words of the journal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/format/args.h"

#define CT_NCCL_NO_REDUCTION (-1)

struct ct_nccl_transfer {
    const void *send, *recv;
    size_t count;
    int type;      /* ncclDataType_t */
    int reduction; /* ncclRedOp_t, or CT_NCCL_NO_REDUCTION */
    int peer;      /* or root, or CT_PEER_NONE */
    void *comm, *stream;
};

/* `rank` is the caller's in the communicator, or -1 if unknown. */
struct ct_args ct_nccl_transfer_args(enum ct_op op, const struct ct_nccl_transfer *transfer, int rank);

/* The ncclDataType_t that the plugin interface spells so. */
int ct_nccl_type_named(const char *name);
