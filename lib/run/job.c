#include "lib/run/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/parse.h"
#include "lib/base/process.h"

enum trait {
    HAS_MASTER = 1,     /* The ranks meet at an address that the user chose, so jobs and attempts may look alike. */
    HAS_AGENTS = 2,     /* An agent on each host starts the ranks, and starts them again after a failure. */
    NAMED_BY_SLURM = 4, /* The variables that name the job may come from Slurm, and are the same after a requeue. */
    OWN_STEPS = 8,      /* It starts its daemons in Slurm steps, which say nothing about the job. */
};

struct launcher {
    const char *marker; /* set only by this launcher */
    const char *rank, *size, *local_rank;
    const char *job[3];              /* together they name the job */
    uint64_t (*more)(uint64_t hash); /* adds what no variable tells; may be NULL */
    unsigned traits;
};

static uint64_t add_text(uint64_t hash, const char *text)
{
    return text != NULL ? XXH3_64bits_withSeed(text, strlen(text), hash) : hash;
}

static int number_in(const char *variable, int fallback)
{
    const char *text = variable != NULL ? getenv(variable) : NULL;
    char *end = NULL;
    long value = text != NULL ? strtol(text, &end, 10) : -1;
    return value >= 0 && value <= INT32_MAX && end != text && *end == '\0' ? (int)value : fallback;
}

static uint64_t add_number(uint64_t hash, uint64_t number)
{
    return XXH3_64bits_withSeed(&number, sizeof number, hash);
}

static bool has_one_agent(void)
{
    return number_in("LOCAL_WORLD_SIZE", 0) == number_in("WORLD_SIZE", 0);
}

/* Its variables repeat from run to run. On one host, the agent that started the ranks tells the runs apart. */
static uint64_t add_torchrun_agent(uint64_t hash)
{
    return has_one_agent() ? add_text(hash, getenv(CT_JOB_VARIABLE)) : hash;
}

/* MPICH's Hydra names the job nowhere, but starts each host's proxy with the address of the one mpiexec. */
static uint64_t add_hydra_address(uint64_t hash)
{
    struct ct_process_status status = {.parent = getppid()};
    for (pid_t pid = status.parent; pid > 1 && ct_process_status(pid, &status); pid = status.parent) {
        char arguments[2048];
        const char *end = arguments + ct_process_arguments(pid, sizeof arguments, arguments);
        if (strcmp(basename(arguments), "hydra_pmi_proxy") != 0)
            continue;
        for (const char *word = arguments, *before = ""; word < end; before = word, word += strlen(word) + 1) {
            if (strcmp(before, "--control-port") == 0 || strcmp(before, "--pgid") == 0)
                hash = add_text(hash, word);
        }
        break;
    }
    return hash;
}

/* Launchers nest, and the innermost one numbers the ranks. So those that others start come first. */
/* clang-format off */
static const struct launcher launchers[] = {
    {"TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK",
     {"TORCHELASTIC_RUN_ID", "MASTER_PORT", "SLURM_JOB_ID"}, add_torchrun_agent, HAS_MASTER | HAS_AGENTS | NAMED_BY_SLURM},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"}, NULL, OWN_STEPS},
    {"PALS_APID", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID",
     {"PALS_APID"}, NULL, NAMED_BY_SLURM},
    {"MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID",
     {"I_MPI_HYDRA_UUID"}, add_hydra_address, OWN_STEPS},
    {"WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK",
     {"MASTER_PORT", "SLURM_JOB_ID"}, NULL, HAS_MASTER | NAMED_BY_SLURM},
    {"FLUX_JOB_ID", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID",
     {"FLUX_JOB_ID"}, NULL, OWN_STEPS},
    {"SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}, NULL, NAMED_BY_SLURM},
    {"PMIX_NAMESPACE", "PMIX_RANK", NULL, NULL,
     {"PMIX_NAMESPACE"}, NULL, NAMED_BY_SLURM},
};
/* clang-format on */

/* A Slurm step of one task is often an interactive shell, in which every program is a job of its own. */
static const struct launcher *find_launcher(void)
{
    for (const struct launcher *launcher = launchers; launcher != launchers + CT_LENGTH(launchers); launcher++) {
        if (getenv(launcher->marker) == NULL || number_in(launcher->rank, -1) < 0)
            continue;
        bool lone_step = strcmp(launcher->marker, "SLURM_STEP_ID") == 0 && number_in(launcher->size, 1) == 1;
        return lone_step ? NULL : launcher;
    }
    return NULL;
}

bool ct_job_has_launcher(void)
{
    return find_launcher() != NULL;
}

/* Some launchers do not tell the size. A high rank then proves it to those that have one. */
bool ct_job_is_large(const struct ct_job *job)
{
    return job->size > CT_LARGE_JOB || job->rank >= CT_LARGE_JOB;
}

static struct ct_slurm_ids find_slurm_ids(bool with_step)
{
    return (struct ct_slurm_ids){.job = (uint64_t)number_in("SLURM_JOB_ID", 0),
                                 .step = with_step ? (uint64_t)number_in("SLURM_STEP_ID", -1) + 1 : 0,
                                 .array_job = (uint64_t)number_in("SLURM_ARRAY_JOB_ID", 0),
                                 .array_task = (uint64_t)number_in("SLURM_ARRAY_TASK_ID", 0),
                                 .restarts = (uint64_t)number_in("SLURM_RESTART_COUNT", 0)};
}

/* The master's own host is often told that the master is "localhost". */
static void find_master(struct ct_job *job)
{
    const char *master = getenv("MASTER_ADDR");
    if (master != NULL && !ct_parse_patterns_match("localhost localhost.* 127.* 0.0.0.0 :: ::1", master))
        snprintf(job->master, sizeof job->master, "%s", master);
}

static void identify_by_launcher(const struct launcher *launcher, struct ct_job *job)
{
    job->rank = number_in(launcher->rank, -1);
    job->size = number_in(launcher->size, 0);
    job->local_rank = number_in(launcher->local_rank, -1);
    job->id_may_repeat = launcher->traits & HAS_MASTER;
    if (launcher->traits & HAS_MASTER)
        find_master(job);
    if (launcher->traits & HAS_AGENTS)
        job->agent_restarts = number_in("TORCHELASTIC_RESTART_COUNT", 0);

    uint64_t hash = add_text(0, getenv(launcher->size != NULL ? launcher->size : launcher->marker));
    for (size_t i = 0; i < CT_LENGTH(launcher->job) && launcher->job[i] != NULL; i++)
        hash = add_text(hash, getenv(launcher->job[i]));
    job->family = launcher->more != NULL ? launcher->more(hash) : hash;
    job->id = launcher->traits & NAMED_BY_SLURM ? add_number(job->family, job->slurm.restarts) : job->family;
    /* An agent that restarts because another has rejoined does not count that, so several agents may disagree. */
    if ((launcher->traits & HAS_AGENTS) && has_one_agent())
        job->id = add_number(job->id, (uint64_t)job->agent_restarts);
}

struct ct_job ct_job_identify(bool uses_mpi)
{
    const struct launcher *launcher = find_launcher();
    struct ct_job job = {.rank = -1,
                         .local_rank = -1,
                         .agent_restarts = -1,
                         .slurm = find_slurm_ids(launcher == NULL || !(launcher->traits & OWN_STEPS))};
    if (launcher != NULL) {
        identify_by_launcher(launcher, &job);
        return job;
    }
    const char *token = uses_mpi ? NULL : getenv(CT_JOB_VARIABLE);
    job.id = job.family = token != NULL ? add_text(0, token) : ct_process_random();
    return job;
}
