/* Where the time went: the parts of the hosts' time, and then those of the GPUs'. Each side adds up to its whole. */
#pragma once

#include "lib/analysis/analysis.h"

enum ct_gpu_part {
    CT_GPU_PART_AT_THE_ENDS = CT_PART_COUNT,
    CT_GPU_PART_COMPUTING,
    CT_GPU_PART_COMMUNICATION,
    CT_GPU_PART_IDLE,
    CT_ALL_PART_COUNT,
};

struct ct_time_row {
    unsigned id; /* enum ct_part or enum ct_gpu_part */
    const char *side, *part;
    int64_t ns, whole_ns;
    double share;
};

/* An stb_ds array, without the parts that took no time. */
struct ct_time_row *ct_time_rows_make(const struct ct_analysis *analysis);
