#include "lib/watch/hook.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stb/stb_ds.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"

#define MOST_RUNNING 64
#define MOMENT_MS 200
#define NAP_MS 10

/* The input is a file in memory and no pipe, so that a command which does not read it cannot block the watch. */
static int start(const char *command, const char *line, pid_t *pid)
{
    int input = memfd_create("alarm", MFD_CLOEXEC);
    if (input < 0)
        return errno;
    int code = ct_file_write_at(input, 0, line, strlen(line)) ? 0 : errno;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    char *const argv[] = {"sh", "-c", (char *)command, NULL};
    code = code != 0 ? code : posix_spawn(pid, "/bin/sh", &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    return code;
}

static bool has_ended(pid_t pid)
{
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0)
        return false;
    if (WIFSIGNALED(status))
        ct_log("the --on-alarm command was killed by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status) != 0)
        ct_log("the --on-alarm command ended with status %d", WEXITSTATUS(status));
    return true;
}

void ct_hook_run(struct ct_hook *hook, const char *line)
{
    ct_hook_collect(hook, 0);
    if (arrlen(hook->running) >= MOST_RUNNING) {
        ct_log("%d runs of the --on-alarm command have not ended, so it is not run for this alarm", MOST_RUNNING);
        return;
    }
    pid_t pid = 0;
    int code = start(hook->command, line, &pid);
    if (code != 0) {
        ct_log("cannot run the --on-alarm command: %s", strerror(code));
        return;
    }
    for (unsigned waited = 0; waited < MOMENT_MS; waited += NAP_MS) {
        usleep(NAP_MS * 1000);
        if (has_ended(pid))
            return;
    }
    arrput(hook->running, pid);
}

void ct_hook_collect(struct ct_hook *hook, unsigned milliseconds)
{
    for (unsigned waited = 0;; waited += NAP_MS) {
        for (size_t i = arrlenu(hook->running); i-- > 0;)
            if (has_ended(hook->running[i]))
                arrdel(hook->running, i);
        if (arrlen(hook->running) == 0 || waited >= milliseconds)
            return;
        usleep(NAP_MS * 1000);
    }
}
