/* A child that is cloned without a signal for its end is hidden from wait(), but only until it runs another program. So
 * such a child acts as a go-between: it starts the program and ends, and the system gives the orphan to init. It shares
 * this process's memory, so that nothing is copied however large that is. */
#include "lib/agent/detach.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/process.h"

enum outcome {
    PENDING,
    STARTED,
    FAILED
};

struct errand {
    char stack[256 << 10];
    _Alignas(16) char *const *arguments;
    char **environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    bool stays;
    _Atomic int outcome;
};

/* It uses the thread-local memory of the thread that cloned it, and may do so only while that thread waits for it. */
static int go_between(void *argument)
{
    struct errand *errand = argument;
    pid_t pid = 0;
    int code = posix_spawnp(&pid, errand->arguments[0], &errand->actions, &errand->attributes, errand->arguments,
                            errand->environment);
    errand->outcome = code == 0 ? STARTED : FAILED;
    if (code == 0 && errand->stays)
        syscall(SYS_wait4, pid, NULL, 0, NULL);
    syscall(SYS_exit, 0);
    return 0;
}

/* A subreaper would adopt the orphan, so it lays down that office for the moment. The first process of a container
 * cannot. There the go-between stays as the parent, and the kernel ends both with the container. */
static bool run_errand(struct errand *errand)
{
    int is_subreaper = 0;
    errand->stays = getpid() == 1;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    if (is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t pid = clone(go_between, errand->stack + sizeof errand->stack, CLONE_VM | CLONE_FILES, errand);
    while (pid > 0 && syscall(SYS_wait4, pid, NULL, __WCLONE | (errand->stays ? WNOHANG : 0), NULL) == 0 &&
           errand->outcome == PENDING)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
    if (is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    return errand->outcome == STARTED;
}

/* After unshare(CLONE_NEWPID), the next child becomes the init of the new namespace, which cannot be used once that
 * child has ended. */
static bool children_share_namespace(void)
{
    static const char *const theirs = "/proc/thread-self/ns/pid_for_children";
    struct stat children;
    struct stat own;
    return lstat(theirs, &children) != 0 ||
           (stat(theirs, &children) == 0 && stat("/proc/self/ns/pid", &own) == 0 && children.st_ino == own.st_ino);
}

/* Valgrind ends a program that clones itself in a way that it does not know. */
static bool runs_under_valgrind(void)
{
    const char *preloads = getenv("LD_PRELOAD");
    return preloads != NULL && strstr(preloads, "/vgpreload_") != NULL;
}

bool ct_detach(char *const arguments[], int input)
{
    if (runs_under_valgrind() || !children_share_namespace())
        return false;
    struct errand *errand =
        mmap(NULL, sizeof *errand, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (errand == MAP_FAILED)
        return false;
    errand->arguments = arguments;
    errand->environment = ct_process_environment_without_preload();
    posix_spawn_file_actions_init(&errand->actions);
    posix_spawn_file_actions_adddup2(&errand->actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&errand->actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&errand->actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&errand->attributes);
    posix_spawnattr_setflags(&errand->attributes, POSIX_SPAWN_SETSID);

    bool has_started = errand->environment != NULL && run_errand(errand);
    posix_spawnattr_destroy(&errand->attributes);
    posix_spawn_file_actions_destroy(&errand->actions);
    free(errand->environment);
    if (!errand->stays)
        munmap(errand, sizeof *errand);
    return has_started;
}
