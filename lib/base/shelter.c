#include "lib/base/shelter.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

struct ct_shelter ct_shelter_enter(void)
{
    struct ct_shelter shelter = {.saved_errno = errno};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &shelter.mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shelter.cancel_state);
    return shelter;
}

/* A signal that the program had blocked may be its own, and stays. */
static void discard(int signal, const struct ct_shelter *shelter)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    if (!sigismember(&shelter->mask, signal))
        sigtimedwait(&one, NULL, &(struct timespec){0});
}

void ct_shelter_leave(const struct ct_shelter *shelter)
{
    discard(SIGPIPE, shelter);
    discard(SIGXFSZ, shelter);
    pthread_setcancelstate(shelter->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &shelter->mask, NULL);
    errno = shelter->saved_errno;
}
