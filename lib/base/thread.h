/* Threads of the tracer inside the traced program. */
#pragma once

#include <pthread.h>

#include "lib/base/error.h"

/* Starts a detached thread that takes none of the program's signals. */
bool ct_thread_start(const char *name, void *(*run)(void *), void *argument, struct ct_error *error);

/* How many threads the process has, or 0 if the system does not tell. */
long ct_thread_count(void);

/* Whether only threads from ct_thread_start are left in the process. */
bool ct_thread_is_last(void);

/* Returns false, without the lock, if it stays taken for so long. */
bool ct_thread_lock_within(pthread_mutex_t *lock, int seconds);

/* For a forked child, which has none of them. */
void ct_thread_forget_all(void);
