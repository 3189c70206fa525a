/* Makes an NVTX mark, and then does what the lines on its standard input say. It answers each with one line.
 *
 *   children   prints how many SIGCHLD have come, and whether wait() knows of a child
 *   fork       prints whether it can run a child
 *   exit N     exits with that status, and _exit N likewise
 *   exec       runs cat in its place
 *
 * With the argument "subreaper" it first offers to adopt orphans, with "unshare" it makes a namespace for its children,
 * and with "threads" it starts a second thread. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t signals;

static void count_signal(int unused)
{
    (void)unused;
    signals++;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void obey(const char *line)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    if (strncmp(line, "exit ", 5) == 0)
        exit((int)strtol(line + 5, NULL, 10));
    if (strncmp(line, "_exit ", 6) == 0)
        _exit((int)strtol(line + 6, NULL, 10));
    if (strcmp(line, "exec\n") == 0)
        execlp("cat", "cat", NULL);
    if (strcmp(line, "fork\n") == 0)
        printf("%s", system("true") == 0 ? "works" : "fails");
    if (strcmp(line, "children\n") == 0)
        printf("signals=%d children=%d subreaper=%d", (int)signals, waitpid(-1, NULL, WNOHANG) >= 0, is_subreaper);
    printf("\n");
}

int main(int argc, char **argv)
{
    const char *manner = argc > 1 ? argv[1] : "";
    pthread_t thread;
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGCHLD, count_signal);
    if (strcmp(manner, "subreaper") == 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (strcmp(manner, "unshare") == 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
        return 1;
    if (strcmp(manner, "threads") == 0)
        pthread_create(&thread, NULL, idle, NULL);
    nvtxMarkA("begun");
    printf("begun\n");
    for (char line[64]; fgets(line, sizeof line, stdin) != NULL;)
        obey(line);
    return 0;
}
