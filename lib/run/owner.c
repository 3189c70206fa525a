#include "lib/run/owner.h"

#include <dirent.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/journal/spool.h"
#include "lib/run/claims.h"
#include "lib/run/converter.h"
#include "lib/run/ending.h"
#include "lib/run/folder.h"
#include "lib/run/job.h"
#include "lib/run/presence.h"
#include "lib/run/registry.h"
#include "lib/run/runs.h"

/* Stands for the launch and the owner of a process that the variable has not reached. */
#define UNKNOWN "unknown"

/* A launcher may exit while the ranks that it has killed are still releasing their memory. */
#define DYING_TRIES 300
#define DYING_MICROSECONDS 10000

static struct {
    pid_t pid; /* of the owner, if it is this process or was before a fork */
    bool began_launch;
    char launch[24];
    char identity[CT_IDENTITY_SIZE];
    char base[PATH_MAX];
    char own_folder[PATH_MAX]; /* if it records; needs no registry, which a crash would leave behind */
} owner = {.launch = UNKNOWN, .identity = UNKNOWN};

/* The runs of an owner that is ending. */
static struct {
    char *stems; /* from the registry */
    size_t stems_size;
    char **folders;
    int count;
} runs;

static bool is_one_of(const char *path, const char *patterns)
{
    const char *slash = strrchr(path, '/');
    return ct_parse_patterns_match(patterns, slash != NULL ? slash + 1 : path + (path[0] == '-'));
}

enum ct_owner_role ct_owner_role(int argc, char **argv)
{
    if (argc < 1 || argv[0] == NULL)
        return CT_OWNER_PROGRAM;
    if (is_one_of(argv[0], "sh bash dash zsh ksh csh tcsh fish make gmake commtrace"))
        return CT_OWNER_SHELL;
    if (is_one_of(argv[0], "mpirun mpirun.* mpiexec mpiexec.* orterun prterun oshrun nvshmrun* srun jsrun aprun "
                           "torchrun"))
        return CT_OWNER_LAUNCHER;
    for (int i = 1; i < argc && i <= 3 && is_one_of(argv[0], "python*"); i++) {
        if (is_one_of(argv[i], "torchrun torch.distributed.run torch.distributed.launch"))
            return CT_OWNER_LAUNCHER;
    }
    return CT_OWNER_PROGRAM;
}

struct name {
    char text[128];
};

static struct name join(const char *first, char separator, const char *second)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%.31s%c%.95s", first, separator, second);
    return name;
}

static struct name owner_name(void)
{
    return join(owner.launch, '.', owner.identity);
}

static struct name owner_branch(void)
{
    return join(owner.launch, '/', owner.identity);
}

static struct name owner_leaf(void)
{
    return join(owner.launch, '/', join(owner.identity, '/', "owner").text);
}

/* The mark by which a launch knows its runs, even if no rank ran on its host. */
static struct name launch_mark(void)
{
    return join("launch", '-', owner.launch);
}

static bool is_launcher(void)
{
    return owner.launch[0] == 'L';
}

static bool owner_is_alive(void)
{
    return ct_process_liveness(owner.identity) == CT_ALIVE;
}

static void inherit(const char *value)
{
    char launch[sizeof owner.launch];
    char identity[sizeof owner.identity];
    int base = 0;
    if (sscanf(value, "%23[LP0-9a-f].%63[-0-9a-f]:%n", launch, identity, &base) != 2 || base == 0)
        return;
    memcpy(owner.launch, launch, sizeof launch);
    memcpy(owner.identity, identity, sizeof identity);
    snprintf(owner.base, sizeof owner.base, "%s", value + base);
}

static void take_ownership(const char *identity)
{
    char value[sizeof(struct name) + PATH_MAX];
    snprintf(owner.identity, sizeof owner.identity, "%s", identity);
    snprintf(value, sizeof value, "%s:%s", owner_name().text, owner.base);
    setenv(CT_OWNER_VARIABLE, value, 1);
    owner.pid = getpid();
}

static void find_base(void)
{
    if (getcwd(owner.base, sizeof owner.base) == NULL)
        strcpy(owner.base, ".");
}

static void begin_launch(enum ct_owner_role role, const char *identity)
{
    snprintf(owner.launch, sizeof owner.launch, "%c%016" PRIx64, role == CT_OWNER_LAUNCHER ? 'L' : 'P',
             ct_process_random());
    owner.began_launch = true;
    find_base();
    take_ownership(identity);
}

void ct_owner_begin(enum ct_owner_role role)
{
    find_base();
    if (role == CT_OWNER_SHELL)
        return;

    char identity[CT_IDENTITY_SIZE];
    char token[32];
    ct_process_identity(identity);
    snprintf(token, sizeof token, "%016" PRIx64, ct_process_random());
    setenv(CT_JOB_VARIABLE, token, role == CT_OWNER_LAUNCHER);

    const char *value = getenv(CT_OWNER_VARIABLE);
    if (value != NULL)
        inherit(value);
    if (role == CT_OWNER_LAUNCHER ? !is_launcher() : value == NULL && !ct_job_has_launcher())
        begin_launch(role, identity);
    else if (role == CT_OWNER_LAUNCHER && !owner_is_alive())
        take_ownership(identity);
    else if (strcmp(owner.identity, identity) == 0) /* the owner has run another program in its place */
        owner.pid = getpid();
}

const char *ct_owner_base(void)
{
    return owner.base[0] != '\0' ? owner.base : ".";
}

void ct_owner_name_branch(char branch[CT_BRANCH_SIZE])
{
    char identity[CT_IDENTITY_SIZE];
    ct_process_identity(identity);
    snprintf(branch, CT_BRANCH_SIZE, "%s/%s", owner_branch().text, identity);
}

bool ct_owner_register(const char *folder, const char *stem)
{
    if (is_launcher())
        ct_claims_mark(folder, launch_mark().text);
    bool is_told = owner.pid == getpid() ? ct_file_path(owner.own_folder, "%s", folder)
                                         : owner_is_alive() && ct_registry_add(owner_name().text, stem);
    if (is_told)
        ct_presence_enter(folder, owner_leaf().text);
    return is_told;
}

void ct_owner_drop_if_gone(const char *folder)
{
    if (!owner_is_alive())
        ct_presence_leave(folder, owner_leaf().text);
}

/* After an abort, MPICH's mpiexec just exits, and its proxies kill the ranks when they see its sockets close. It is
 * exiting now, so closing them a moment early changes nothing else, and keeps the ranks from running on for as
 * long as the conversion takes. */
static void close_sockets(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors == NULL)
        return;
    for (struct dirent *entry = readdir(descriptors); entry != NULL; entry = readdir(descriptors)) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        if (fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
            close(fd);
    }
    closedir(descriptors);
}

static void wait_for_dying_ranks(void)
{
    int tries = 0;
    for (const char *stem = runs.stems; stem < runs.stems + runs.stems_size; stem += strlen(stem) + 1) {
        for (; ct_spool_is_live(stem) && tries < DYING_TRIES && !ct_ending_is_stopped(); tries++) {
            if (tries == 0 && is_launcher())
                close_sockets();
            usleep(DYING_MICROSECONDS);
        }
    }
}

static void add_run(const char *folder)
{
    for (int i = 0; i < runs.count; i++) {
        if (strcmp(runs.folders[i], folder) == 0)
            return;
    }
    char **folders = reallocarray(runs.folders, (size_t)runs.count + 1, sizeof *folders);
    if (folders == NULL)
        return;
    runs.folders = folders;
    folders[runs.count] = strdup(folder);
    runs.count += folders[runs.count] != NULL;
}

static void add_run_if_marked(const char *folder)
{
    ct_ending_note_progress();
    if (ct_claims_has(folder, launch_mark().text))
        add_run(folder);
}

/* In `srun commtrace run ./app` every rank has an owner. The first does what is needed only once. */
static bool is_later_rank(void)
{
    return ct_job_identify(false).rank > 0;
}

/* Ranks on other hosts cannot reach the registry, so the output folder is searched too. */
static void find_runs(void)
{
    if (owner.own_folder[0] != '\0')
        add_run(owner.own_folder);
    for (const char *stem = runs.stems; stem < runs.stems + runs.stems_size; stem += strlen(stem) + 1) {
        char path[PATH_MAX];
        if (ct_file_path(path, "%s", stem)) /* <folder>/journal/<host>/<name> */
            add_run(dirname(dirname(dirname(path))));
    }
    if (is_launcher() && owner.began_launch && !is_later_rank())
        ct_folder_each_run(owner.base, add_run_if_marked);
}

/* The mark is a write, and so shows whether the file system still takes any. */
static void reach_runs(void)
{
    find_runs();
    for (int i = 0; i < runs.count; i++) {
        ct_ending_note_progress();
        ct_claims_mark(runs.folders[i], "reached");
    }
}

/* When the command that began a launch ends, all its owners and ranks have ended, on every host. A launcher also
 * answers for the ranks that it started without handing on the variable. */
static enum ct_departure leave(const char *folder)
{
    if (is_launcher() && ct_presence_leave(folder, UNKNOWN) == CT_DEPARTURE_LAST)
        return CT_DEPARTURE_LAST;
    return ct_presence_leave(folder, owner.began_launch ? owner.launch : owner_branch().text);
}

static void mention_other_hosts(const char *folder)
{
    char name[PATH_MAX];
    char quoted[PATH_MAX];
    ct_runs_name(folder, name);
    ct_text_quote(name, sizeof quoted, quoted);
    ct_log("the last host to finish writes the archive; should that one be killed, run: commtrace convert %s", quoted);
}

int ct_owner_end(void (*convert)(const char *folder))
{
    if (owner.pid != getpid())
        return -1;
    runs.stems = ct_registry_take(owner_name().text, &runs.stems_size);
    if (!is_launcher() && runs.stems == NULL && owner.own_folder[0] == '\0')
        return 0;
    ct_ending_flush();
    ct_ending_take_signals();
    wait_for_dying_ranks();
    if (!ct_ending_try(reach_runs)) {
        ct_log("not waiting for the output folder's file system; for the archive, run `commtrace convert` on it later");
        return -1;
    }
    /* The owner that converts may be on another host, where it cannot save what crashed ranks have left here. */
    if (runs.stems != NULL)
        ct_spool_sweep();
    free(runs.stems);

    for (int i = 0; i < runs.count; i++) {
        const char *folder = runs.folders[i];
        enum ct_departure departure = leave(folder);
        if (departure == CT_DEPARTURE_LAST || (departure == CT_DEPARTURE_ABSENT && !ct_converter_has_run(folder)))
            convert(folder);
        else if (departure == CT_DEPARTURE_EARLY && !ct_options()->quiet && !is_later_rank())
            mention_other_hosts(folder);
        free(runs.folders[i]);
    }
    free(runs.folders);
    return runs.count;
}

void ct_owner_sweep(void)
{
    ct_spool_sweep();
    ct_registry_sweep();
}
