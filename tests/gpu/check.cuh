/* What the CUDA test programs share. */
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>

#define CHECK(call) check((int)(call), #call)

static inline void check(int status, const char *call)
{
    if (status != 0) {
        fprintf(stderr, "%s failed with status %d\n", call, status);
        _exit(1);
    }
}

/* In nanoseconds. */
__device__ static inline uint64_t gpu_time()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}
