#include "lib/base/signal_guard.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

struct ct_signal_guard ct_signal_guard_enter(void)
{
    struct ct_signal_guard guard = {.saved_errno = errno};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &guard.mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    return guard;
}

/* A signal that the program had blocked may be its own, and stays. */
static void discard(int signal, const struct ct_signal_guard *guard)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    if (!sigismember(&guard->mask, signal))
        sigtimedwait(&one, NULL, &(struct timespec){0});
}

void ct_signal_guard_leave(const struct ct_signal_guard *guard)
{
    discard(SIGPIPE, guard);
    discard(SIGXFSZ, guard);
    pthread_setcancelstate(guard->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    errno = guard->saved_errno;
}
