#include "lib/base/thread.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/process.h"

static _Atomic long started;

bool ct_thread_start(const char *name, void *(*run)(void *), void *argument, struct ct_error *error)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (code != 0)
        return ct_error_set(error, code, "cannot start a thread");
    started++;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return true;
}

/* A main thread that has ended stays as a zombie, and is still counted. */
bool ct_thread_is_last(void)
{
    struct ct_process_status status;
    return ct_process_status(getpid(), &status) && status.state == 'Z' && status.threads <= started + 1;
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
    started = 0;
}
