/* Which job this process belongs to, as its launcher tells it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/options.h"
#include "lib/format/process.h"

/* Set by the outermost program of a job, for processes that no launcher has numbered. */
#define CT_JOB_VARIABLE CT_INTERNAL_PREFIX "JOB"

struct ct_job {
    uint64_t id;    /* the same in all its processes, on every host */
    int rank;       /* -1 without a launcher */
    int size;       /* 0 if unknown */
    int local_rank; /* among the ranks on this host; -1 if unknown */
    struct ct_slurm_ids slurm;
};

/* Whether a launcher has given this process a rank. */
bool ct_job_has_launcher(void);

/* `uses_mpi` matters without a launcher, where an MPI program is a whole job. */
struct ct_job ct_job_identify(bool uses_mpi);
