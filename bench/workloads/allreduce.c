/* Every rank contributes a buffer and receives the reduction of them all. */
#include "bench/workloads/workload.h"

static double bus_factor(int ranks)
{
    return 2.0 * (ranks - 1) / ranks;
}

static void *source(const struct ct_bench_job *job, const struct ct_case *what)
{
    return what->in_place ? job->receive : job->send;
}

static bool prepare(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    struct ct_pattern operand;
    ct_pattern_operand(what->type, what->op, job->rank, job->ranks, &operand);
    return (what->in_place || ct_workload_spoil(job, what->count * ct_element_size(what->type), job->receive, error)) &&
           ct_workload_upload(job, &operand, what->count, source(job, what), error);
}

static bool run(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    struct ct_backend_message message = {source(job, what), job->receive, what->count, what->type};
    return job->backend->all_reduce(&message, what->op, error);
}

static bool check(struct ct_bench_job *job, const struct ct_case *what, uint64_t *wrong, struct ct_error *error)
{
    struct ct_pattern expected;
    ct_pattern_reduced(what->type, what->op, job->ranks, &expected);
    return ct_workload_compare(job, &expected, job->receive, what->count, wrong, error);
}

const struct ct_workload ct_workload_allreduce = {
    .name = "allreduce",
    .summary = "reduce a buffer over all ranks",
    .traits = CT_WORKLOAD_TYPED | CT_WORKLOAD_REDUCES | CT_WORKLOAD_IN_PLACE,
    .type = CT_ELEMENT_FLOAT,
    .host_buffers = 1,
    .bus_factor = bus_factor,
    .prepare = prepare,
    .run = run,
    .check = check,
};
