/* What the rows of nccl.def record. Each `enter` reaches ct_call_enter, and each `leave` ct_call_leave. */
#pragma once

#include "interpose/core/wrapper.h"
#include "interpose/nccl/abi.h"
#include "interpose/nccl/transfer.h"

/* calls.c */
void ct_nccl_enter_on(const struct ct_wrapped *call, void *comm, size_t bytes);
void ct_nccl_enter_transfer(const struct ct_wrapped *call, const struct ct_nccl_transfer *transfer);
void ct_nccl_enter_signal(const struct ct_wrapped *call, int peer, void *comm, void *stream);
void ct_nccl_enter_destroy(const struct ct_wrapped *call, void *comm, bool may_ask);
void ct_nccl_enter_poll(struct ct_wrapped *call, void *comm);
void ct_nccl_leave_poll(const struct ct_wrapped *call, void *comm, const int *state, int result);
void ct_nccl_leave_group(int result);
void ct_nccl_leave(int result);

static inline bool ct_nccl_has_failed(int result)
{
    return result != CT_NCCL_SUCCESS && result != CT_NCCL_IN_PROGRESS;
}

/* create.c */
void ct_nccl_enter_init(struct ct_wrapped *call, const struct ct_nccl_id *id, int size, int rank,
                        const struct ct_nccl_config *config);
void ct_nccl_enter_split(struct ct_wrapped *call, void *parent, int color, const struct ct_nccl_config *config);
void ct_nccl_enter_shrink(struct ct_wrapped *call, void *parent, const int *excluded, int count,
                          const struct ct_nccl_config *config);
void ct_nccl_enter_grow(struct ct_wrapped *call, void *parent, int size, int rank, const struct ct_nccl_config *config);
void ct_nccl_leave_create(const struct ct_wrapped *call, void *const *made, int result);
void ct_nccl_enter_init_all(struct ct_wrapped *call);
void ct_nccl_leave_init_all(const struct ct_wrapped *call, void *const *made, int count, int result);
