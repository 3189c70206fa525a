/* Sums up the times that NCCL gives for each channel of a task, on the thread that polls them. */
#pragma once

#include <stdint.h>

void ct_nccl_channel_start(uint64_t task, uint64_t context, uint64_t time);
void ct_nccl_channel_stop(uint64_t task, uint64_t time);
