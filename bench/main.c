/* commtrace-bench: reference workloads for checking a cluster, and the tracer. */
#include <inttypes.h>
#include <stdlib.h>

#include "bench/pairs.h"
#include "bench/sweep.h"
#include "bench/workloads/workload.h"

static enum ct_bench_status refuse(const struct ct_bench_job *job, const struct ct_error *error)
{
    if (job->rank == 0)
        fprintf(stderr, "commtrace-bench: %s\n", error->message);
    return CT_BENCH_USAGE;
}

static enum ct_bench_status run(struct ct_bench_job *job, int argc, char **argv)
{
    struct ct_error error;
    if (!ct_bench_job_agree(job, ct_bench_options_parse(argc, argv, job->ranks, &job->options, &error), &error))
        return refuse(job, &error);
    if (job->options.help || job->options.version) {
        if (job->rank == 0)
            ct_bench_options_answer(&job->options);
        return CT_BENCH_OK;
    }
    if (!ct_bench_job_choose_backend(job, &error) || !ct_bench_job_agree(job, ct_sweep_check(job, &error), &error) ||
        !ct_bench_job_open(job, &error))
        return refuse(job, &error);

    if (job->options.workload->traits & CT_WORKLOAD_PAIRS) {
        bool is_sound = ct_pairs_run(job);
        ct_bench_job_close(job);
        return is_sound ? CT_BENCH_OK : CT_BENCH_FAILED;
    }
    uint64_t wrong = ct_sweep_run(job);
    ct_bench_job_close(job);
    if (wrong == 0)
        return CT_BENCH_OK;
    fprintf(stderr, "commtrace-bench: wrong elements: %" PRIu64 "\n", wrong);
    return CT_BENCH_FAILED;
}

/* MPI_Init fails on many login nodes, so a lone --help or --version goes without it. */
static bool answer_without_mpi(int argc, char **argv)
{
    struct ct_bench_options options;
    struct ct_error error;
    if (argc != 2 || !ct_bench_options_parse(argc, argv, 1, &options, &error) || !(options.help || options.version))
        return false;
    ct_bench_options_answer(&options);
    return true;
}

int main(int argc, char **argv)
{
    if (answer_without_mpi(argc, argv))
        return CT_BENCH_OK;
    MPI_Init(&argc, &argv);
    struct ct_bench_job job = {0};
    ct_bench_job_join(&job);
    enum ct_bench_status status = run(&job, argc, argv);

    /* A launcher kills the job when one rank fails, so none may leave before rank 0 has spoken. */
    fflush(stdout);
    MPI_Barrier(job.control);
    MPI_Comm_free(&job.control);
    free(job.places);
    free(job.rank_sums);
    MPI_Finalize();
    return (int)status;
}
