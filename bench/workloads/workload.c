/* The list of workloads, and the steps that they share. */
#include "bench/workloads/workload.h"

#include <string.h>

const struct ct_workload *const ct_workloads[] = {
    &ct_workload_allreduce,
    &ct_workload_gather,
    &ct_workload_daxpy,
    &ct_workload_shift,
    &ct_workload_sqrt,
    &ct_workload_pairs,
    NULL,
};

bool ct_workload_upload(const struct ct_bench_job *job, const struct ct_pattern *pattern, size_t count, void *buffer,
                        struct ct_error *error)
{
    ct_pattern_fill(pattern, count, job->host[0]);
    return job->backend->copy(job->host[0], count * ct_element_size(pattern->type), buffer, error);
}

bool ct_workload_spoil(const struct ct_bench_job *job, size_t bytes, void *buffer, struct ct_error *error)
{
    /* In every type this is a negative or a huge number, and no result is. */
    memset(job->host[0], 0xc5, bytes);
    return job->backend->copy(job->host[0], bytes, buffer, error);
}

bool ct_workload_compare(const struct ct_bench_job *job, const struct ct_pattern *expected, const void *buffer,
                         size_t count, uint64_t *wrong, struct ct_error *error)
{
    if (!job->backend->copy(buffer, count * ct_element_size(expected->type), job->host[0], error))
        return false;
    ct_workload_corrupt(job, expected->type, count, job->host[0]);
    *wrong += ct_pattern_count_wrong(expected, job->host[0], count);
    return true;
}

void ct_workload_corrupt(const struct ct_bench_job *job, enum ct_element type, size_t count, void *results)
{
    /* The bit below the sign, so that a zero changes too. */
    if (job->rank == job->options.faults.corrupt_rank)
        ((unsigned char *)results)[count * ct_element_size(type) - 1] ^= 0x40;
}

double ct_workload_rooted_factor(int ranks)
{
    return (double)(ranks - 1) / ranks;
}
