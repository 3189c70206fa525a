#include "lib/base/thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static _Atomic long begun, ended;

struct start {
    void *(*run)(void *);
    void *argument;
    const char *name;
};

static void *run_and_count(void *allocated)
{
    struct start start = *(struct start *)allocated;
    free(allocated);
    prctl(PR_SET_NAME, start.name);
    begun++;
    start.run(start.argument);
    ended++;
    return NULL;
}

bool ct_thread_start(const char *name, void *(*run)(void *), void *argument, struct ct_error *error)
{
    struct start *start = malloc(sizeof *start);
    if (start == NULL)
        return ct_error_set(error, ENOMEM, "cannot start a thread");
    *start = (struct start){run, argument, name};
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, run_and_count, start);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (code != 0) {
        free(start);
        return ct_error_set(error, code, "cannot start a thread");
    }
    pthread_detach(thread);
    return true;
}

/* The folder has a link for each thread, beside the usual two. */
long ct_thread_count(void)
{
    struct stat status;
    return stat("/proc/self/task", &status) == 0 && status.st_nlink > 2 ? (long)status.st_nlink - 2 : 0;
}

/* A main thread that has ended stays as a zombie, which is still counted but has no program any more. Neither question
 * takes a descriptor, which the program might close and reuse meanwhile. The order of the reads makes sure that a
 * thread of ours which comes or goes just now is never counted as ours without being counted in all. */
bool ct_thread_is_last(void)
{
    char program[1];
    if (readlink("/proc/self/exe", program, sizeof program) >= 0 || errno != ENOENT)
        return false;
    long begun_before = begun;
    long all = ct_thread_count();
    return all != 0 && all <= begun_before - ended + 1;
}

bool ct_thread_lock_within(pthread_mutex_t *lock, int seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return pthread_mutex_timedlock(lock, &deadline) == 0;
}

void ct_thread_forget_all(void)
{
    begun = ended = 0;
}
