/* The rows of the profile, each of which adds up the places that have one thing in common. */
#pragma once

#include "lib/analysis/site_cache.h"
#include "lib/base/histogram.h"

enum ct_profile_table {
    CT_PROFILE_FUNCTIONS,
    CT_PROFILE_COMMS,
    CT_PROFILE_SIZES, /* by function and power of two */
    CT_PROFILE_RANGES,
    CT_PROFILE_SITES, /* by function and site */
    CT_PROFILE_KERNELS,
    CT_PROFILE_TABLE_COUNT,
};

/* Programs may name a new range or communicator in every step. Beyond so many, those with the least time share a row.
 */
#define CT_PROFILE_ROW_LIMIT 10000

struct ct_profile_sums {
    uint64_t calls, operations, bytes, gpu_runs, flops, timed_flops;
    int64_t host_ns, gpu_ns;
    int64_t work_ns;              /* of the process, between its call before and each of these */
    int64_t transfer_ns, wait_ns; /* together, the time in communication */
    uint64_t instances;           /* of a range, which lasted `range_ns` in all */
    int64_t range_ns;
    int64_t shared_ns;             /* of that time, its parts of kernels that carried several operations */
    uint64_t min_bytes, max_bytes; /* of the operations that have a size; UINT64_MAX and 0 if there are none */
    struct ct_histogram host_times, gpu_times;
};

/* What a row stands for. Whatever does not matter in its table is zero. */
struct ct_profile_key {
    const struct ct_region *region; /* a function, range or kernel */
    const struct ct_comm *comm;
    struct ct_known_site site;
    unsigned size_class;
};

/* Percentiles and rates are -1 where there is nothing to take them from. */
struct ct_profile_row {
    struct ct_profile_key key;
    struct ct_profile_sums sums;

    /* These are set when the table is finished. */
    const char *name, *library, *site;
    int32_t comm_size;
    bool moves_data; /* of a function: see ct_activity_moves_data */
    int64_t host_median_ns, host_p99_ns, gpu_median_ns, gpu_p99_ns;
    double flop_rate, byte_rate; /* per second of GPU time */
};

/* Starts zeroed. */
struct ct_profile_rows {
    struct ct_profile_row *rows; /* an stb_ds array; once finished, the most time first */
    struct ct_map numbers;
};

void ct_profile_rows_add(struct ct_profile_rows *table, struct ct_profile_key key, const struct ct_profile_sums *sums);
void ct_profile_rows_save(struct ct_profile_rows *table, struct ct_wire *wire);
void ct_profile_rows_merge(struct ct_profile_rows *table, struct ct_wire *wire);
void ct_profile_rows_finish(struct ct_profile_rows *table);
void ct_profile_rows_free(struct ct_profile_rows *table);

void ct_profile_sums_free(struct ct_profile_sums *sums);
