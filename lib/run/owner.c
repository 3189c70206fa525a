#include "lib/run/owner.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/parse.h"
#include "lib/base/process.h"
#include "lib/journal/spool.h"
#include "lib/run/job.h"

/* "<L for a launcher, else P><random token>.<identity>:<working folder>" */
#define OWNER_VARIABLE CT_INTERNAL_PREFIX "OWNER"
#define REGISTRY_PREFIX CT_SPOOL_FOLDER "/commtrace-owner-"

/* A launcher may exit while the ranks that it has killed are still releasing their memory. */
#define DYING_TRIES 300
#define DYING_MICROSECONDS 10000

static struct {
    pid_t pid;      /* of the owner, if it is this process or was before a fork */
    char name[128]; /* the variable up to the colon; empty without an owner */
    char base[PATH_MAX];
    char own_stem[PATH_MAX]; /* needs no file, which a crash would leave behind */
} owner;

static bool is_one_of(const char *path, const char *patterns)
{
    const char *slash = strrchr(path, '/');
    return ct_parse_patterns_match(patterns, slash != NULL ? slash + 1 : path + (path[0] == '-'));
}

enum ct_role ct_owner_role(int argc, char **argv)
{
    if (argc < 1 || argv[0] == NULL)
        return CT_ROLE_PROGRAM;
    if (is_one_of(argv[0], "sh bash dash zsh ksh csh tcsh fish make gmake commtrace"))
        return CT_ROLE_SHELL;
    if (is_one_of(argv[0], "mpirun mpirun.* mpiexec mpiexec.* orterun prterun oshrun nvshmrun* srun jsrun aprun"))
        return CT_ROLE_LAUNCHER;
    for (int i = 1; i < argc && i <= 3 && is_one_of(argv[0], "python*"); i++) {
        if (is_one_of(argv[i], "torchrun torch.distributed.run torch.distributed.launch"))
            return CT_ROLE_LAUNCHER;
    }
    return CT_ROLE_PROGRAM;
}

static const char *identity_in(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot != NULL ? dot + 1 : "";
}

static void inherit(const char *value)
{
    const char *colon = value != NULL ? strchr(value, ':') : NULL;
    if (colon == NULL || memchr(value, '/', (size_t)(colon - value)) != NULL)
        return;
    snprintf(owner.name, sizeof owner.name, "%.*s", (int)(colon - value), value);
    snprintf(owner.base, sizeof owner.base, "%s", colon + 1);
}

static void take_ownership(enum ct_role role, const char *identity)
{
    char value[sizeof owner.name + PATH_MAX];
    snprintf(owner.name, sizeof owner.name, "%c%016" PRIx64 ".%s", role == CT_ROLE_LAUNCHER ? 'L' : 'P',
             ct_process_random(), identity);
    snprintf(value, sizeof value, "%s:%s", owner.name, owner.base);
    setenv(OWNER_VARIABLE, value, 1);
    owner.pid = getpid();
}

void ct_owner_begin(enum ct_role role)
{
    if (getcwd(owner.base, sizeof owner.base) == NULL)
        strcpy(owner.base, ".");
    if (role == CT_ROLE_SHELL)
        return;

    char identity[CT_IDENTITY_SIZE];
    char token[32];
    ct_process_identity(identity);
    snprintf(token, sizeof token, "%016" PRIx64, ct_process_random());
    setenv(CT_JOB_VARIABLE, token, role == CT_ROLE_LAUNCHER);

    const char *value = getenv(OWNER_VARIABLE);
    bool under_launcher = value != NULL && value[0] == 'L';
    if (role == CT_ROLE_LAUNCHER ? !under_launcher : value == NULL && !ct_job_has_launcher()) {
        take_ownership(role, identity);
        return;
    }
    inherit(value);
    if (strcmp(identity_in(owner.name), identity) == 0) /* the owner has run another program in its place */
        owner.pid = getpid();
}

const char *ct_owner_base(void)
{
    return owner.base[0] != '\0' ? owner.base : ".";
}

bool ct_owner_is_alive(void)
{
    return ct_process_liveness(identity_in(owner.name)) == CT_ALIVE;
}

/* Anyone can put a file in shared memory, so only a regular file of this user is taken. */
static int open_registry(int flags, char *path, struct stat *status)
{
    ct_file_path(path, REGISTRY_PREFIX "%s", owner.name);
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode) || status->st_uid != geteuid())) {
        close(fd);
        return -1;
    }
    return fd;
}

bool ct_owner_register(const char *stem)
{
    if (owner.pid == getpid())
        return ct_file_path(owner.own_stem, "%s", stem);
    char path[PATH_MAX];
    struct stat status;
    int fd = ct_owner_is_alive() ? open_registry(O_WRONLY | O_CREAT | O_APPEND, path, &status) : -1;
    if (fd < 0)
        return false;
    bool written = write(fd, stem, strlen(stem) + 1) == (ssize_t)strlen(stem) + 1;
    close(fd);
    return written;
}

/* Returns the stems of all journals, each ended by NUL, or NULL if there are none. */
static char *take_stems(size_t *size)
{
    char path[PATH_MAX];
    struct stat status;
    int fd = open_registry(O_RDONLY, path, &status);
    size_t own = owner.own_stem[0] != '\0' ? strlen(owner.own_stem) + 1 : 0;
    size_t others = fd >= 0 ? (size_t)status.st_size : 0;
    char *stems = own + others != 0 ? calloc(1, own + others + 1) : NULL;
    *size = 0;
    if (stems != NULL)
        *size = own + (ct_file_read_at(fd, 0, others, mempcpy(stems, owner.own_stem, own)) ? others : 0);
    if (fd >= 0) {
        unlink(path);
        close(fd);
    }
    return stems;
}

/* Cuts <folder>/journal/<host>/<name> down to the folder. */
static void copy_folder(const char *stem, char *folder)
{
    ct_file_path(folder, "%s", stem);
    for (int i = 0; i < 3; i++)
        dirname(folder);
}

static bool appears_earlier(const char *stems, const char *stem, const char *folder)
{
    for (; stems != stem; stems += strlen(stems) + 1) {
        char other[PATH_MAX];
        copy_folder(stems, other);
        if (strcmp(other, folder) == 0)
            return true;
    }
    return false;
}

/* After an abort, MPICH's mpiexec just exits, and its proxies kill the ranks when they see its sockets close. It is
 * exiting now, so closing them a moment early changes nothing else. */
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

static void wait_for_dying_ranks(const char *stems, size_t size)
{
    int tries = 0;
    for (const char *stem = stems; stem < stems + size; stem += strlen(stem) + 1) {
        for (; ct_spool_is_live(stem) && tries < DYING_TRIES; tries++) {
            if (tries == 0 && owner.name[0] == 'L')
                close_sockets();
            usleep(DYING_MICROSECONDS);
        }
    }
}

int ct_owner_end(void (*convert)(const char *folder))
{
    if (owner.pid != getpid())
        return 0;
    size_t size = 0;
    char *stems = take_stems(&size);
    if (stems == NULL)
        return 0;
    wait_for_dying_ranks(stems, size);
    int count = 0;
    for (const char *stem = stems; stem < stems + size; stem += strlen(stem) + 1) {
        char folder[PATH_MAX];
        copy_folder(stem, folder);
        if (!appears_earlier(stems, stem, folder)) {
            convert(folder);
            count++;
        }
    }
    free(stems);
    return count;
}

void ct_owner_sweep(void)
{
    ct_spool_sweep();
    glob_t found;
    if (glob(REGISTRY_PREFIX "*", GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (ct_process_liveness(identity_in(found.gl_pathv[i])) == CT_GONE)
            unlink(found.gl_pathv[i]);
    }
    globfree(&found);
}
