/* Keeps the tracer's rare system calls from showing in the program: within a shelter no signal handler runs and the
 * thread cannot be cancelled, and afterwards errno is as before and no signal that our writes raised is pending. */
#pragma once

#include <signal.h>

struct ct_signal_guard {
    int saved_errno;
    int cancel_state;
    sigset_t mask;
};

struct ct_signal_guard ct_signal_guard_enter(void);
void ct_signal_guard_leave(const struct ct_signal_guard *guard);
