/* A profiler plugin of the user's, which only says that NCCL started it. */
#include <stdio.h>

#include "interpose/nccl/abi.h"

static int init(void **context, uint64_t id, int *mask, const char *name, int nodes, int size, int rank, void *log)
{
    (void)id, (void)name, (void)nodes, (void)size, (void)rank, (void)log;
    *context = NULL;
    *mask = 0;
    puts("the other plugin started");
    return CT_NCCL_SUCCESS;
}

__attribute__((visibility("default")))
const struct ct_nccl_profiler ncclProfiler_v5 = {.name = "other", .init.v5 = init};
