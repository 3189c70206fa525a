/* Our own profiler plugin. chain.c gives it to NCCL, and these are the functions of struct ct_nccl_profiler. */
#pragma once

#include "interpose/nccl/abi.h"

/* What NCCL tells a plugin of a new communicator. */
struct ct_nccl_start {
    int version; /* of the interface: 4 or 5 */
    int *mask;
    const char *name;
    uint64_t id;
    int nodes, size, rank;
    void *log;
};

/* Returns the context, which is never NULL. */
void *ct_nccl_plugin_init(const struct ct_nccl_start *start);

/* Returns the event's handle. That of a collective or message is a small number. */
void *ct_nccl_plugin_start(void *context, const struct ct_nccl_event *event);

void ct_nccl_plugin_change(void *handle, int state, const uint64_t *value);
void ct_nccl_plugin_stop(void *handle);
