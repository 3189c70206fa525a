/* One rank's view of a run: its place in the job, its back end and its buffers. */
#pragma once

#include <mpi.h>

#include "bench/options.h"

#define CT_BENCH_MAX_HOST_BUFFERS 3

enum ct_bench_status {
    CT_BENCH_OK,
    CT_BENCH_FAILED, /* a wrong result, a slow link, or a library call that failed */
    CT_BENCH_USAGE,
};

struct ct_bench_job_place {
    char host[64];
    int device_number; /* -1 on the CPU */
    struct ct_backend_device device;
};

struct ct_bench_job {
    struct ct_bench_options options;
    int rank;
    int ranks;
    int host_rank;
    int host_ranks;
    MPI_Comm control; /* carries the driver's own barriers and results, apart from the workload's traffic */

    enum ct_backend_kind kind;
    const struct ct_backend *backend;
    struct ct_error no_gpu;            /* why the GPU was passed over, when the user named no back end */
    struct ct_bench_job_place *places; /* of every rank */
    bool shares_device;

    void *send; /* these two are in the back end's memory */
    void *receive;
    void *host[CT_BENCH_MAX_HOST_BUFFERS];
    double *rank_sums;
    double total;
};

extern const char *const ct_backend_names[CT_BACKEND_COUNT + 1];

void ct_bench_job_join(struct ct_bench_job *job);

/* Collective. True if `ok` on every rank; otherwise every rank gets the error of the lowest rank that failed. */
bool ct_bench_job_agree(const struct ct_bench_job *job, bool ok, struct ct_error *error);

/* For a failure that the other ranks cannot be asked about, since they may be waiting for this one. */
_Noreturn void ct_bench_job_abort(const struct ct_bench_job *job, const struct ct_error *error);

/* Collective, and their results are agreed. */
bool ct_bench_job_choose_backend(struct ct_bench_job *job, struct ct_error *error);
bool ct_bench_job_open(struct ct_bench_job *job, struct ct_error *error);
void ct_bench_job_close(struct ct_bench_job *job);

bool ct_bench_job_wait(const struct ct_bench_job *job, struct ct_error *error);
