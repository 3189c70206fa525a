/* The events that NCCL is asked for. Each copy of NCCL has one variable for them, which it reads at every operation. */
#pragma once

#include <stdbool.h>

/* `events` are those that we always want of this copy. It is asked for the times of channels only if it `can_time`. */
void ct_nccl_mask_add(int *mask, int events, bool can_time);

void ct_nccl_mask_ask_for_times(bool asks);

/* The events that a chained plugin wants. */
void ct_nccl_mask_share(int events);
