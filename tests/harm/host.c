/* Programs that do unusual things to their process around some NVTX marks. The argument names one. */
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Enough marks of this length fill the spool several times. */
#define MARKS 2000
#define NAME_BYTES 4000

/* NVTX itself needs 16 KiB. */
#define SMALL_STACK (24 << 10)

static void mark(int count)
{
    static char name[NAME_BYTES];
    memset(name, 'x', sizeof name - 1);
    for (int i = 0; i < count; i++)
        nvtxMarkA(name);
}

static void *mark_once(void *unused)
{
    nvtxMarkA("once");
    return unused;
}

static void *leave(void *unused)
{
    (void)unused;
    exit(0);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static int on_small_stack(void *(*run)(void *), size_t size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    return pthread_create(&thread, &attributes, run, NULL) != 0 || pthread_join(thread, NULL) != 0;
}

/* The raw system call, which no library can intercept. After the second kind, no thread can be started. */
static int enter_namespaces(int flags)
{
    mark(MARKS);
    if (syscall(SYS_unshare, flags) != 0) {
        perror("unshare");
        return 1;
    }
    mark(MARKS);
    return 0;
}

static int fork_without_handlers(void)
{
    int status = -1;
    mark(1);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        mark(MARKS);
        exit(0);
    }
    wait(&status);
    mark(1);
    return status != 0;
}

/* With a second thread, the drain runs beside the program. Every number that it might use becomes the program's file.
 */
static int take_every_descriptor(void)
{
    pthread_t thread;
    struct rlimit limit;
    struct stat status;
    getrlimit(RLIMIT_NOFILE, &limit);
    pthread_create(&thread, NULL, idle, NULL);
    mark(1);
    for (int round = 0; round < MARKS / 20; round++) {
        int mine = open("mine", O_RDWR | O_CREAT, 0600);
        for (int fd = mine + 1; fd < 1024 && (rlim_t)fd < limit.rlim_cur; fd++)
            dup2(mine, fd);
        mark(20);
        for (int fd = mine; fd < 1024; fd++)
            close(fd);
    }
    return stat("mine", &status) != 0 || status.st_size != 0;
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (strcmp(scene, "small_first") == 0)
        return on_small_stack(mark_once, SMALL_STACK);
    if (strcmp(scene, "user_namespace") == 0)
        return enter_namespaces(CLONE_NEWUSER);
    if (strcmp(scene, "pid_namespace") == 0)
        return enter_namespaces(CLONE_NEWUSER | CLONE_NEWPID);
    if (strcmp(scene, "raw_fork") == 0)
        return fork_without_handlers();
    if (strcmp(scene, "descriptors") == 0)
        return take_every_descriptor();
    mark(MARKS);
    if (strcmp(scene, "small_exit") == 0)
        return on_small_stack(leave, PTHREAD_STACK_MIN) + 1;
    if (strcmp(scene, "killed") == 0)
        raise(SIGKILL);
    return 0;
}
