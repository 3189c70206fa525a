/* What commtrace/nvshmem_count.h and libcommtrace.so agree on. A change needs new names for the two functions. */
#pragma once

#include <stdint.h>

enum commtrace_nvshmem_direction {
    COMMTRACE_NVSHMEM_PUT,
    COMMTRACE_NVSHMEM_GET,
    COMMTRACE_NVSHMEM_DIRECTIONS,
};

struct commtrace_nvshmem_totals {
    unsigned long long transfers, bytes;
};

/* Thread blocks would queue for a single counter, so they spread over this many, and the reader adds them up. */
#define COMMTRACE_NVSHMEM_SHARES 64

/* The traffic with one PE since counting began. */
struct commtrace_nvshmem_peer {
    struct commtrace_nvshmem_totals shares[COMMTRACE_NVSHMEM_SHARES][COMMTRACE_NVSHMEM_DIRECTIONS];
};

static inline struct commtrace_nvshmem_totals commtrace_nvshmem_sum(const struct commtrace_nvshmem_peer *peer,
                                                                    enum commtrace_nvshmem_direction direction)
{
    struct commtrace_nvshmem_totals sum = {0, 0};
    for (int share = 0; share < COMMTRACE_NVSHMEM_SHARES; share++) {
        sum.transfers += peer->shares[share][direction].transfers;
        sum.bytes += peer->shares[share][direction].bytes;
    }
    return sum;
}

/* One per process. The tracer sets `pes`, and a unit's create() the rest. */
struct commtrace_nvshmem_counters {
    uint32_t pes;
    struct commtrace_nvshmem_peer *device;
    struct commtrace_nvshmem_peer *host;
    void *stream;
};

/* Returns NULL, or CUDA's words for what went wrong. */
typedef const char *commtrace_nvshmem_step(struct commtrace_nvshmem_counters *counters);

/* One per source file. The tracer has no CUDA runtime of its own, so it works through these. */
struct commtrace_nvshmem_unit {
    commtrace_nvshmem_step *create;
    commtrace_nvshmem_step *bind; /* makes this file's kernels count into `device`; stops them if that is NULL */
    commtrace_nvshmem_step *read; /* copies `device` to `host` */
    commtrace_nvshmem_step *destroy;

    /* The tracer's. */
    struct commtrace_nvshmem_unit *next;
    int bound;
};

#ifdef __cplusplus
extern "C" {
#endif

void commtrace_nvshmem_attach_v1(struct commtrace_nvshmem_unit *unit);
void commtrace_nvshmem_detach_v1(struct commtrace_nvshmem_unit *unit);

#ifdef __cplusplus
}
#endif
