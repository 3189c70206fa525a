/* The two forms that results are printed in. Only rank 0 prints. */
#pragma once

#include "bench/measure.h"
#include "bench/pairs.h"

struct ct_row {
    struct ct_case what;
    uint64_t bytes;
    struct ct_measurement cells[CT_BENCH_PLACEMENT_COUNT];
};

struct ct_bench_output {
    void (*begin)(const struct ct_bench_job *job);
    void (*row)(const struct ct_bench_job *job, const struct ct_row *row);
    void (*end)(const struct ct_bench_job *job, uint64_t wrong);
    void (*pairs)(const struct ct_bench_job *job, const struct ct_pairs *pairs); /* in place of the other three */
};

extern const struct ct_bench_output ct_bench_output_table, ct_bench_output_json;

/* In GB/s, as nccl-tests defines them. */
static inline double ct_bench_output_algbw(const struct ct_row *row, const struct ct_measurement *cell)
{
    return cell->seconds > 0 ? (double)row->bytes / 1e9 / cell->seconds : 0;
}

static inline double ct_bench_output_busbw(const struct ct_bench_job *job, const struct ct_row *row,
                                           const struct ct_measurement *cell)
{
    return ct_bench_output_algbw(row, cell) * job->options.workload->bus_factor(job->ranks);
}
