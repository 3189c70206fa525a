/* The warm-up, timed and checked iterations of one case, and the faults planted in them. */
#include "bench/measure.h"

#include <time.h>
#include <unistd.h>

#include "bench/slow_link.h"

static void sleep_ms(int ms)
{
    struct timespec left = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0)
        continue;
}

static bool run_with_fault(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    const struct ct_bench_faults *faults = &job->options.faults;
    while (job->rank == faults->stall_rank)
        pause();
    if (job->rank == faults->skip_rank)
        return true;

    struct ct_case changed = *what;
    if (job->rank == faults->mismatch_rank)
        changed.count /= 2;
    return job->options.workload->run(job, &changed, error);
}

static bool warm_up(struct ct_bench_job *job, const struct ct_case *what, struct ct_error *error)
{
    const struct ct_workload *workload = job->options.workload;
    if (!workload->prepare(job, what, error))
        return false;
    for (int i = 0; i < job->options.warmups; i++)
        if (!workload->run(job, what, error))
            return false;
    return ct_bench_job_wait(job, error) && ct_slow_link_find(job, error);
}

static bool time_iterations(struct ct_bench_job *job, const struct ct_case *what, bool first, double *seconds,
                            struct ct_error *error)
{
    const struct ct_bench_faults *faults = &job->options.faults;
    MPI_Barrier(job->control);
    double start = MPI_Wtime();
    for (int i = 1; i <= job->options.iterations; i++) {
        if (job->rank == faults->late_rank)
            sleep_ms(faults->late_ms);
        bool slows = job->rank == faults->slow_link.from && i == (first ? faults->slow_iteration : 1);
        if (slows && !(ct_bench_job_wait(job, error) && ct_slow_link_plant(job, error)))
            return false;
        bool faulty = first && i == faults->iteration;
        if (!(faulty ? run_with_fault : job->options.workload->run)(job, what, error))
            return false;
    }
    if (!ct_bench_job_wait(job, error))
        return false;
    *seconds = (MPI_Wtime() - start) / job->options.iterations;

    /* A rank that skipped an iteration stops here, before its next call could pair with the one it left out. */
    MPI_Barrier(job->control);
    return true;
}

static bool check_once(struct ct_bench_job *job, const struct ct_case *what, uint64_t *wrong, struct ct_error *error)
{
    const struct ct_workload *workload = job->options.workload;
    if (!workload->prepare(job, what, error))
        return false;

    /* A one-sided put must not land before its target has prepared. */
    MPI_Barrier(job->control);
    return workload->run(job, what, error) && ct_bench_job_wait(job, error) && workload->check(job, what, wrong, error);
}

struct ct_measurement ct_measure(struct ct_bench_job *job, const struct ct_case *what, bool first)
{
    struct ct_error error;
    double seconds = 0;
    uint64_t wrong = 0;
    if (!warm_up(job, what, &error) || !time_iterations(job, what, first, &seconds, &error) ||
        (job->options.check && !check_once(job, what, &wrong, &error)))
        ct_bench_job_abort(job, &error);

    double mine[] = {seconds / job->ranks, (double)wrong};
    double sums[] = {0, 0};
    MPI_Reduce(mine, sums, 2, MPI_DOUBLE, MPI_SUM, 0, job->control);
    return (struct ct_measurement){.taken = true, .seconds = sums[0], .wrong = (uint64_t)sums[1]};
}
