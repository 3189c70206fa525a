#include "lib/doctor/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 60

static void load_and_ask(const char *name, ct_question_fn *ask, struct ct_answer *answer)
{
    int nowhere = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    unsetenv("CUDA_INJECTION64_PATH"); /* or the driver would start a tool */
    alarm(PATIENCE_SECONDS);

    snprintf(answer->path, sizeof answer->path, "%s", name);
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *map = NULL;
    if (library == NULL || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
        snprintf(answer->failure, sizeof answer->failure, "%s", dlerror());
        /* The message begins with what is missing, which may also be a library that this one needs. */
        if (strncmp(answer->failure, name, strlen(name)) == 0 && strstr(answer->failure, strerror(ENOENT)) != NULL)
            answer->path[0] = '\0';
        return;
    }
    snprintf(answer->path, sizeof answer->path, "%s", map->l_name);
    ask(library, answer);
}

bool ct_probe(const char *name, ct_question_fn *ask, struct ct_answer *answer)
{
    *answer = (struct ct_answer){0};
    struct ct_answer *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid = shared != MAP_FAILED ? fork() : -1;
    if (pid == 0) {
        load_and_ask(name, ask, shared);
        _exit(0);
    }
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) != pid) {
        snprintf(answer->failure, sizeof answer->failure, "cannot start a process to load it: %s", strerror(errno));
        snprintf(answer->path, sizeof answer->path, "%s", name);
    } else {
        *answer = *shared;
    }
    if (shared != MAP_FAILED)
        munmap(shared, sizeof *shared);

    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        snprintf(answer->failure, sizeof answer->failure, "it gave no answer in %d s", PATIENCE_SECONDS);
    else if (status != 0)
        snprintf(answer->failure, sizeof answer->failure, "it ended the process that loaded it (%s)",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exit");
    return answer->failure[0] == '\0';
}
