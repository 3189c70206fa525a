/* Every rank fills a buffer with its number and passes it to the next rank round a ring. */
#include "bench/workloads/workload.h"

static double bus_factor(int ranks)
{
    (void)ranks;
    return 1;
}

static bool prepare(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    size_t bytes = what->count * sizeof(float);
    return ct_workload_spoil(job, bytes, job->send, error) && ct_workload_spoil(job, bytes, job->receive, error);
}

static bool run(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    struct ct_backend_message message = {job->send, job->receive, what->count, what->type};
    return job->backend->shift(&message, error);
}

static bool check(struct ct_bench_job *job, const struct ct_case *what, uint64_t *wrong, struct ct_error *error)
{
    struct ct_pattern expected;
    ct_pattern_constant(what->type, (job->rank > 0 ? job->rank : job->ranks) - 1, &expected);
    return ct_workload_compare(job, &expected, job->receive, what->count, wrong, error);
}

const struct ct_workload ct_workload_shift = {
    .name = "shift",
    .summary = "pass a buffer to the next rank; with NVSHMEM, from inside a kernel",
    .traits = CT_WORKLOAD_NVSHMEM,
    .type = CT_ELEMENT_FLOAT,
    .host_buffers = 1,
    .bus_factor = bus_factor,
    .prepare = prepare,
    .run = run,
    .check = check,
};
