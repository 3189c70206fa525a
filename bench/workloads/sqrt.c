/* A root scatters random numbers, every rank takes their square roots, and a reduction gives the average. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "bench/workloads/workload.h"
#include "kernels/cpu.h"

enum {
    PART,
    NUMBERS,
    HOST_BUFFERS
};

/* Each rank's part has a seed of its own, so that the rank can tell what it should have been sent. */
struct generator {
    unsigned short state[3];
};

static struct generator generator_for(int rank)
{
    return (struct generator){{0x5eed, (unsigned short)rank, (unsigned short)(rank >> 16)}};
}

static size_t total_count(const struct ct_bench_job *job, const struct ct_case *what)
{
    return what->count * (size_t)job->ranks;
}

static bool prepare(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    double *number = job->host[NUMBERS];
    for (int rank = 0; job->rank == what->root && rank < job->ranks; rank++) {
        struct generator generator = generator_for(rank);
        for (size_t i = 0; i < what->count; i++)
            *number++ = erand48(generator.state);
    }
    job->total = -1;
    return ct_workload_spoil(job, what->count * sizeof(double), job->receive, error);
}

static bool run(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    int count = (int)what->count;
    size_t bytes = what->count * sizeof(double);
    MPI_Scatter(job->host[NUMBERS], count, MPI_DOUBLE, job->host[PART], count, MPI_DOUBLE, what->root, MPI_COMM_WORLD);
    if (!job->backend->copy(job->host[PART], bytes, job->send, error) ||
        !job->backend->sqrt(job->send, what->count, job->receive, error) ||
        !job->backend->copy(job->receive, bytes, job->host[PART], error))
        return false;

    double share = ct_cpu_sum(job->host[PART], what->count) / (double)total_count(job, what);
    MPI_Reduce(&share, &job->total, 1, MPI_DOUBLE, MPI_SUM, what->root, MPI_COMM_WORLD);
    return true;
}

/* Squares each root, so that the check does not depend on the function under test. */
static uint64_t count_wrong_roots(int rank, const double *roots, size_t count)
{
    struct generator generator = generator_for(rank);
    uint64_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        double number = erand48(generator.state);
        wrong += !(roots[i] >= 0 && fabs(roots[i] * roots[i] - number) <= 4 * DBL_EPSILON * number);
    }
    return wrong;
}

static bool is_average_of_roots(double average, const double *numbers, size_t count)
{
    long double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += sqrtl(numbers[i]);
    double expected = (double)(sum / count);
    return fabs(average - expected) <= (double)(count + 2) * DBL_EPSILON * expected;
}

static bool check(struct ct_bench_job *job, const struct ct_case *what, uint64_t *wrong, struct ct_error *error)
{
    (void)error;
    ct_workload_corrupt(job, what->type, what->count, job->host[PART]);
    *wrong += count_wrong_roots(job->rank, job->host[PART], what->count);
    if (job->rank == what->root) {
        ct_workload_corrupt(job, what->type, 1, &job->total);
        *wrong += !is_average_of_roots(job->total, job->host[NUMBERS], total_count(job, what));
    }
    return true;
}

const struct ct_workload ct_workload_sqrt = {
    .name = "sqrt",
    .summary = "scatter random numbers, take square roots in a kernel, and reduce to their average",
    .traits = CT_WORKLOAD_COMPUTES | CT_WORKLOAD_ROOTED,
    .type = CT_ELEMENT_DOUBLE,
    .host_buffers = HOST_BUFFERS,
    .bus_factor = ct_workload_rooted_factor,
    .prepare = prepare,
    .run = run,
    .check = check,
};
