/* The descriptor that tells the driver how to run one workload, and the steps that the workloads share. */
#pragma once

#include "bench/job.h"
#include "kernels/pattern.h"

enum ct_workload_trait {
    CT_WORKLOAD_TYPED = 1 << 0,    /* takes -d */
    CT_WORKLOAD_REDUCES = 1 << 1,  /* takes -o and --mismatch-rank */
    CT_WORKLOAD_ROOTED = 1 << 2,   /* takes -r; its size is the root's, and each rank has an equal part */
    CT_WORKLOAD_IN_PLACE = 1 << 3, /* also runs in place */
    CT_WORKLOAD_COMPUTES = 1 << 4, /* the back end computes, and MPI communicates */
    CT_WORKLOAD_PROFILED = 1 << 5, /* runs between cudaProfilerStart and cudaProfilerStop */
    CT_WORKLOAD_NVSHMEM = 1 << 6,  /* runs on the NVSHMEM back end too */
    CT_WORKLOAD_PAIRS = 1 << 7,    /* has one size, and is run by ct_pairs_run, not through the functions below */
};

/* One cell of the sweep. */
struct ct_case {
    size_t count; /* elements from each rank */
    enum ct_element type;
    enum ct_reduce_op op;
    int root;
    bool in_place;
};

struct ct_workload {
    const char *name;
    const char *summary;
    unsigned traits;
    enum ct_element type; /* the default, or the only one */
    int host_buffers;

    /* Bus bandwidth over algorithm bandwidth. NULL where the size does not measure traffic. */
    double (*bus_factor)(int ranks);

    /* Sets the inputs, and spoils the outputs so that an earlier result cannot pass. */
    bool (*prepare)(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error);
    bool (*run)(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error);

    /* After prepare() and one run(), adds this rank's wrong elements to `wrong`. */
    bool (*check)(struct ct_bench_job *job, const struct ct_case *what, uint64_t *wrong, struct ct_error *error);
};

extern const struct ct_workload ct_workload_allreduce, ct_workload_gather, ct_workload_daxpy, ct_workload_shift,
    ct_workload_sqrt, ct_workload_pairs;

/* Ends with NULL. */
extern const struct ct_workload *const ct_workloads[];

/* These three take a buffer in the back end's memory, and pass through the first host buffer. */
bool ct_workload_upload(const struct ct_bench_job *job, const struct ct_pattern *pattern, size_t count, void *buffer,
                        struct ct_error *error);
bool ct_workload_spoil(const struct ct_bench_job *job, size_t bytes, void *buffer, struct ct_error *error);
bool ct_workload_compare(const struct ct_bench_job *job, const struct ct_pattern *expected, const void *buffer,
                         size_t count, uint64_t *wrong, struct ct_error *error);

/* On the rank that --corrupt-rank names, damages the last of these results in host memory. */
void ct_workload_corrupt(const struct ct_bench_job *job, enum ct_element type, size_t count, void *results);

/* The bus factor when all but the root's own part crosses a link. */
double ct_workload_rooted_factor(int ranks);
