/* Calls, time and bytes, added up by function, communicator, size, NVTX range, call site and kernel. */
#pragma once

#include "lib/base/histogram.h"
#include "lib/model/event.h"

enum ct_profile_table {
    CT_PROFILE_FUNCTIONS,
    CT_PROFILE_COMMS,
    CT_PROFILE_SIZES, /* by function and power of two */
    CT_PROFILE_RANGES,
    CT_PROFILE_SITES, /* by function and site */
    CT_PROFILE_KERNELS,
    CT_PROFILE_TABLE_COUNT,
};

/* Programs may name a new range or communicator in every step. Beyond so many, they share one row. */
#define CT_PROFILE_ROW_LIMIT 10000

/* Percentiles and rates are -1 where there is nothing to take them from. */
struct ct_profile_row {
    uint64_t calls, operations, bytes, gpu_runs, flops;
    int64_t host_ns, gpu_ns;
    int64_t transfer_ns, wait_ns; /* together, the time in communication */
    int64_t shared_ns;            /* of that time, its parts of kernels that carried several operations */
    struct ct_histogram host_times, gpu_times;
    uint64_t min_bytes, max_bytes; /* in CT_PROFILE_SIZES */

    const char *name;
    const char *library;
    const char *site;
    int32_t comm_size;
    bool moves_data; /* of a function: see ct_activity_moves_data */
    int64_t host_median_ns, host_p99_ns, gpu_median_ns, gpu_p99_ns;
    uint64_t timed_flops;
    double flop_rate, byte_rate; /* per second of GPU time */
};

/* What decides the rows that some time or traffic belongs to. */
struct ct_place {
    const struct ct_process *process;
    const struct ct_region *function;
    const struct ct_region *range; /* or NULL */
    const struct ct_comm *comm;    /* or NULL */
    uint64_t site;
    uint64_t bytes;
    bool has_size;
};

struct ct_profile {
    struct ct_profile_row *rows[CT_PROFILE_TABLE_COUNT]; /* stb_ds arrays; once finished, the most time first */
    uint64_t events, untimed_operations, dropped_calls;
    uint64_t unfinished; /* calls and kernels */
    int64_t unfinished_ns;

    struct ct_trace *trace;
    struct ct_profile_index *index;
};

void ct_profile_open(struct ct_trace *trace, struct ct_profile *profile);
void ct_profile_read(struct ct_profile *profile, const struct ct_event *event);
void ct_profile_add_dropped(struct ct_profile *profile, const struct ct_process *process, const struct ct_total *total);

/* Turns some of the time in communication from transfer into waiting. Returns the row in CT_PROFILE_SITES. */
uint32_t ct_profile_add_wait(struct ct_profile *profile, const struct ct_place *place, int64_t ns);
void ct_profile_finish(struct ct_profile *profile);
void ct_profile_close(struct ct_profile *profile);
