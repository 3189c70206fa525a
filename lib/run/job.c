#include "lib/run/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/process.h"

struct launcher {
    const char *marker; /* set only by this launcher */
    const char *rank, *size, *local_rank;
    const char *job[5];              /* together they name the job */
    uint64_t (*more)(uint64_t hash); /* adds what no variable tells; may be NULL */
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

/* Its variables repeat from run to run. On one host, the agent that started the ranks tells the runs apart. */
static uint64_t add_torchrun_agent(uint64_t hash)
{
    bool one_host = number_in("LOCAL_WORLD_SIZE", 0) == number_in("WORLD_SIZE", 0);
    return one_host ? add_text(hash, getenv(CT_JOB_VARIABLE)) : hash;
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
static const struct launcher launchers[] = {
    {"TORCHELASTIC_RUN_ID",
     "RANK",
     "WORLD_SIZE",
     "LOCAL_RANK",
     {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID"},
     add_torchrun_agent},
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"},
     NULL},
    {"PALS_APID", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", {"PALS_APID"}, NULL},
    {"MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", {"I_MPI_HYDRA_UUID"}, add_hydra_address},
    {"WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK", {"MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID"}, NULL},
    {"FLUX_JOB_ID", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", {"FLUX_JOB_ID"}, NULL},
    {"SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", {"SLURM_JOB_ID", "SLURM_STEP_ID"}, NULL},
    {"PMIX_NAMESPACE", "PMIX_RANK", NULL, NULL, {"PMIX_NAMESPACE"}, NULL},
};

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

struct ct_job ct_job_identify(bool uses_mpi)
{
    const struct launcher *launcher = find_launcher();
    if (launcher == NULL) {
        const char *token = uses_mpi ? NULL : getenv(CT_JOB_VARIABLE);
        return (struct ct_job){
            .id = token != NULL ? add_text(0, token) : ct_process_random(), .rank = -1, .local_rank = -1};
    }
    uint64_t id = add_text(0, getenv(launcher->size != NULL ? launcher->size : launcher->marker));
    for (size_t i = 0; i < CT_LENGTH(launcher->job) && launcher->job[i] != NULL; i++)
        id = add_text(id, getenv(launcher->job[i]));
    return (struct ct_job){.id = launcher->more != NULL ? launcher->more(id) : id,
                           .rank = number_in(launcher->rank, -1),
                           .size = number_in(launcher->size, 0),
                           .local_rank = number_in(launcher->local_rank, -1)};
}
