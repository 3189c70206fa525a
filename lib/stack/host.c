#include "lib/stack/host.h"

#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/thread.h"

/* Longer than the holder waits for a stuck disk. */
#define PATIENCE_SECONDS 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_stuck;
static CT_THREAD_LOCAL bool is_held_for_fork;

static bool take_lock(void)
{
    bool taken = pthread_mutex_trylock(&lock) == 0 || (!is_stuck && ct_thread_lock_within(&lock, PATIENCE_SECONDS));
    atomic_store_explicit(&is_stuck, !taken, memory_order_relaxed);
    return taken;
}

static void before_fork(void)
{
    is_held_for_fork = take_lock();
}

static void after_fork(void)
{
    if (is_held_for_fork)
        ct_stack_unlock();
}

static void guard_forks(void)
{
    pthread_atfork(before_fork, after_fork, NULL);
}

bool ct_stack_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    return take_lock();
}

void ct_stack_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void ct_stack_lock_forget(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_stuck = false;
}
