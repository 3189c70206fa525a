/* Which job this process belongs to, as its launcher tells it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/options.h"
#include "lib/format/process.h"

/* Set by the outermost program of a job, for processes that no launcher has numbered. */
#define CT_JOB_VARIABLE CT_INTERNAL_PREFIX "JOB"

/* Above this many ranks a folder keeps no file per rank but the journal, and is not converted in passing. */
#define CT_LARGE_JOB 1024

struct ct_job {
    uint64_t family;    /* the same in all its processes, on every host, and after a restart */
    uint64_t id;        /* the family, and as much of the attempt as all hosts know */
    bool id_may_repeat; /* a later job or attempt may get the same id */
    int rank;           /* -1 without a launcher */
    int size;           /* 0 if unknown */
    int local_rank;     /* among the ranks on this host; -1 if unknown */
    int agent_restarts; /* how often this host's torchrun has restarted its workers; -1 under other launchers */
    char master[128];   /* MASTER_ADDR, if the launcher uses it and it names the same host everywhere */
    struct ct_slurm_ids slurm;
};

bool ct_job_is_large(const struct ct_job *job);

/* Whether a launcher has given this process a rank. */
bool ct_job_has_launcher(void);

/* `uses_mpi` matters without a launcher, where an MPI program is a whole job. */
struct ct_job ct_job_identify(bool uses_mpi);
