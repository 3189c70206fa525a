#include "lib/agent/first.h"

#include <glob.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/agent/task.h"
#include "lib/base/file.h"
#include "lib/base/process.h"

#define SOCKET_VARIABLE "PMI_FD="

#define ANSWER_TRIES 1000
#define ANSWER_MICROSECONDS 2000

/* In the order in which a loss goes through them. */
enum stage {
    ALL_ALIVE,
    ONE_IS_DYING,
    ITS_SOCKET_HAS_CLOSED,
    LAUNCHER_HAS_NOTICED,
    LOST,
    NOT_LOST,
};

static int queue = -1;
static _Atomic enum stage stage;
static _Atomic pid_t first;

/* The descriptor that the launcher has given the process, or -1. */
static int find_socket(pid_t pid)
{
    char path[PATH_MAX], *entry = NULL;
    size_t capacity = 0;
    int fd = -1;
    FILE *environment = ct_file_path(path, "/proc/%d/environ", pid) ? fopen(path, "re") : NULL;
    if (environment == NULL)
        return -1;
    while (fd < 0 && getdelim(&entry, &capacity, '\0', environment) > 0)
        if (strncmp(entry, SOCKET_VARIABLE, strlen(SOCKET_VARIABLE)) == 0)
            fd = (int)strtol(entry + strlen(SOCKET_VARIABLE), NULL, 10);
    free(entry);
    fclose(environment);
    return fd;
}

/* A script may stand between the two. It holds the rank's socket too, which then closes a moment later. */
static pid_t find_launcher(pid_t pid)
{
    for (struct ct_process_status status; find_socket(pid) >= 0 && ct_process_status(pid, &status);)
        pid = status.parent;
    return pid;
}

/* A socket that is watched already keeps its one watch. */
static void watch_sockets_of(pid_t launcher)
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    if (ct_file_path(pattern, "/proc/%d/fd/*", launcher))
        glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (stat(found.gl_pathv[i], &status) == 0 && S_ISSOCK(status.st_mode))
            inotify_add_watch(queue, found.gl_pathv[i], IN_CLOSE | IN_ONESHOT);
    }
    globfree(&found);
}

static void follow(void *argument)
{
    struct ct_ward *ward = argument;
    char path[PATH_MAX];
    if (ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, ward->stem))
        ward->journal_watch = inotify_add_watch(queue, path, IN_CLOSE_WRITE | IN_ONESHOT);
    if (ct_file_path(path, "/proc/%d/fd/%d", ward->pid, find_socket(ward->pid)))
        ward->socket_watch = inotify_add_watch(queue, path, IN_CLOSE | IN_ONESHOT);
    if (ward->journal_watch > 0 && ward->socket_watch > 0)
        watch_sockets_of(find_launcher(ward->pid));
    else
        stage = NOT_LOST; /* This one could die unseen. */
    ct_ward_release(ward);
}

void ct_first_follow(struct ct_ward *ward)
{
    if (find_socket(ward->pid) < 0)
        return;
    if (queue < 0)
        queue = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (queue >= 0)
        ct_task_start(CT_TASK_URGENT, follow, ct_ward_hold(ward));
}

/* Without an owner, the watch is on a socket of the launcher. */
static enum stage stage_after(const struct ct_ward *owner, int watch)
{
    if (owner == NULL)
        return stage == ITS_SOCKET_HAS_CLOSED ? LAUNCHER_HAS_NOTICED : NOT_LOST;
    if (stage == ALL_ALIVE)
        first = owner->pid;
    if (owner->pid != first && stage != LAUNCHER_HAS_NOTICED)
        return NOT_LOST;
    /* A launcher that exits closes all its sockets in one go, long before another rank's death gets this far. */
    if (owner->pid != first)
        return watch == owner->socket_watch ? LOST : stage;
    if (watch == owner->socket_watch)
        return ITS_SOCKET_HAS_CLOSED;
    return stage == ALL_ALIVE ? ONE_IS_DYING : stage;
}

void ct_first_look(struct ct_ward **wards)
{
    for (struct inotify_event event; queue >= 0 && read(queue, &event, sizeof event) == sizeof event;) {
        const struct ct_ward *owner = NULL;
        for (ptrdiff_t i = 0; i < arrlen(wards); i++)
            owner = event.wd == wards[i]->socket_watch || event.wd == wards[i]->journal_watch ? wards[i] : owner;
        if ((event.mask & IN_CLOSE) && stage < LOST)
            stage = stage_after(owner, event.wd);
    }
}

bool ct_first_was_lost(const struct ct_ward *ward)
{
    for (int i = 0; i < ANSWER_TRIES && first == ward->pid && stage < LOST; i++)
        usleep(ANSWER_MICROSECONDS);
    return first == ward->pid && stage == LOST;
}
