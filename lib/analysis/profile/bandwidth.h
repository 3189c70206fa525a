/* Algorithm and bus bandwidth as nccl-tests defines them, by function, number of ranks, size and NCCL's choices. */
#pragma once

#include "lib/analysis/analyzer.h"
#include "lib/base/histogram.h"

struct ct_bandwidth_row {
    const char *function;
    const char *pattern, *algorithm, *protocol; /* or NULL */
    int32_t ranks;                              /* -1 if unknown, which makes the bus rates negative too */
    uint64_t min_bytes, max_bytes;
    uint64_t operations; /* a collective counts once for each rank */
    uint64_t bytes;
    int64_t ns;
    /* Bytes a second: of all bytes over all time, and of the median operation. */
    double algorithm_rate, bus_rate, median_algorithm_rate, median_bus_rate;

    const struct ct_region *region;
    double bus_factor;
    struct ct_histogram rates;
};

struct ct_bandwidth {
    struct ct_bandwidth_row *rows; /* stb_ds array */
    uint32_t ***by_function;       /* by region and size class, the rows */
};

extern const struct ct_analyzer ct_bandwidth_analyzer;
