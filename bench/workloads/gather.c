/* Every rank sends its part to a root, which receives from them all at once. */
#include "bench/workloads/workload.h"

static size_t part_bytes(const struct ct_case *what)
{
    return what->count * ct_element_size(what->type);
}

static void *part_of(const struct ct_bench_job *job, const struct ct_case *what, int rank)
{
    return (char *)job->receive + (size_t)rank * part_bytes(what);
}

static void *source(const struct ct_bench_job *job, const struct ct_case *what)
{
    return what->in_place ? part_of(job, what, job->rank) : job->send;
}

static bool prepare(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    if (job->rank == what->root && !ct_workload_spoil(job, (size_t)job->ranks * part_bytes(what), job->receive, error))
        return false;
    struct ct_pattern part;
    ct_pattern_random(what->type, job->rank, &part);
    return ct_workload_upload(job, &part, what->count, source(job, what), error);
}

static bool run(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    struct ct_backend_message message = {source(job, what), job->receive, what->count, what->type};
    return job->backend->gather(&message, what->root, error);
}

static bool compare_part(const struct ct_bench_job *job, const struct ct_case *what, int rank, const void *part,
                         uint64_t *wrong, struct ct_error *error)
{
    struct ct_pattern expected;
    ct_pattern_random(what->type, rank, &expected);
    return ct_workload_compare(job, &expected, part, what->count, wrong, error);
}

/* The root has every part, and the other ranks still have their own. */
static bool check(struct ct_bench_job *job, const struct ct_case *what, uint64_t *wrong, struct ct_error *error)
{
    if (job->rank != what->root)
        return compare_part(job, what, job->rank, source(job, what), wrong, error);
    for (int rank = 0; rank < job->ranks; rank++)
        if (!compare_part(job, what, rank, part_of(job, what, rank), wrong, error))
            return false;
    return true;
}

const struct ct_workload ct_workload_gather = {
    .name = "gather",
    .summary = "send a part from every rank to a root, with grouped sends and receives",
    .traits = CT_WORKLOAD_TYPED | CT_WORKLOAD_ROOTED | CT_WORKLOAD_IN_PLACE,
    .type = CT_ELEMENT_FLOAT,
    .host_buffers = 1,
    .bus_factor = ct_workload_rooted_factor,
    .prepare = prepare,
    .run = run,
    .check = check,
};
