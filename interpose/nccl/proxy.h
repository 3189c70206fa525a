/* Sums up the events of NCCL's proxy threads into transfers. lib/format/transfer_records.h explains the words. */
#pragma once

#include "interpose/nccl/abi.h"

/* Handles with this bit are the proxy's. */
#define CT_NCCL_PROXY_HANDLE (1ULL << 63)

/* Returns the handle for one channel of a transfer, which also serves for all its chunks, or 0. It keeps nothing for
 * the channel until that begins, since a program may queue any number of operations. `task` is 0 if it is unknown. */
uint64_t ct_nccl_proxy_expect(uint64_t context, uint64_t task, bool is_relayed, const struct ct_nccl_event *event);
uint64_t ct_nccl_proxy_chunk(uint64_t channel);

void ct_nccl_proxy_change(uint64_t handle, int state, uint64_t bytes);
void ct_nccl_proxy_stop(uint64_t handle);
