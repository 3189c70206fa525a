/* Every rank computes y = a x + y, and all learn the sum of every y. Each phase is an NVTX range. */
#include "bench/workloads/workload.h"
#include "kernels/cpu.h"

#ifdef CT_BENCH_HAS_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

#define SCALE 2.0

enum {
    RESULT,
    X,
    Y,
    HOST_BUFFERS
};

static void input(int rank, int vector, struct ct_pattern *pattern)
{
    ct_pattern_random(CT_ELEMENT_DOUBLE, rank * HOST_BUFFERS + vector, pattern);
}

static bool prepare(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    for (int vector = X; vector <= Y; vector++) {
        struct ct_pattern pattern;
        input(job->rank, vector, &pattern);
        ct_pattern_fill(&pattern, what->count, job->host[vector]);
    }
    job->total = -1;
    return ct_workload_spoil(job, what->count * sizeof(double), job->receive, error);
}

static bool copy_in(struct ct_bench_job *job, size_t count, struct ct_error *error)
{
    return job->backend->copy(job->host[X], count * sizeof(double), job->send, error) &&
           job->backend->copy(job->host[Y], count * sizeof(double), job->receive, error);
}

static bool compute(struct ct_bench_job *job, size_t count, struct ct_error *error)
{
    return job->backend->daxpy(SCALE, job->send, count, job->receive, error) && ct_bench_job_wait(job, error);
}

static bool copy_out(struct ct_bench_job *job, size_t count, struct ct_error *error)
{
    return job->backend->copy(job->receive, count * sizeof(double), job->host[RESULT], error);
}

static bool in_range(const char *name, bool (*phase)(struct ct_bench_job *, size_t, struct ct_error *),
                     struct ct_bench_job *job, size_t count, struct ct_error *error)
{
    nvtxRangePushA(name);
    bool done = phase(job, count, error);
    nvtxRangePop();
    return done;
}

static void sum_over_ranks(struct ct_bench_job *job, size_t count)
{
    nvtxRangePushA("local sum");
    double sum = ct_cpu_sum(job->host[RESULT], count);
    nvtxRangePop();

    nvtxRangePushA("allgather");
    MPI_Allgather(&sum, 1, MPI_DOUBLE, job->rank_sums, 1, MPI_DOUBLE, MPI_COMM_WORLD);
    nvtxRangePop();

    nvtxRangePushA("global sum");
    job->total = ct_cpu_sum(job->rank_sums, (size_t)job->ranks);
    nvtxRangePop();
}

static bool run(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    if (!in_range("copy in", copy_in, job, what->count, error) ||
        !in_range("compute", compute, job, what->count, error) ||
        !in_range("copy out", copy_out, job, what->count, error))
        return false;
    sum_over_ranks(job, what->count);
    return true;
}

static void expected_result(int rank, struct ct_pattern *result)
{
    struct ct_pattern x;
    input(rank, X, &x);
    input(rank, Y, result);
    for (size_t i = 0; i < CT_PATTERN_PERIOD; i++)
        result->values[i] += SCALE * x.values[i];
}

static bool check(struct ct_bench_job *job, const struct ct_case *what, uint64_t *wrong, struct ct_error *error)
{
    struct ct_pattern expected;
    double total = 0;
    for (int rank = 0; rank < job->ranks; rank++) {
        expected_result(rank, &expected);
        total += ct_pattern_sum(&expected, what->count);
    }
    ct_workload_corrupt(job, what->type, 1, &job->total);

    /* Sums of small whole numbers are exact. */
    *wrong += job->total != total;

    expected_result(job->rank, &expected);
    return ct_workload_compare(job, &expected, job->receive, what->count, wrong, error);
}

const struct ct_workload ct_workload_daxpy = {
    .name = "daxpy",
    .summary = "copy in, cublasDaxpy, copy out, and sum over all ranks with MPI_Allgather",
    .traits = CT_WORKLOAD_COMPUTES | CT_WORKLOAD_PROFILED,
    .type = CT_ELEMENT_DOUBLE,
    .host_buffers = HOST_BUFFERS,
    .prepare = prepare,
    .run = run,
    .check = check,
};
