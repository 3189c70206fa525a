/* Copies the registers and the stack of a thread that is running. The kernel does that for a perf event, at a tick of
 * the thread's own clock, so the thread gets no signal and no system call of it is cut short. */
#pragma once

#include "lib/stack/native.h"

/* A perf sample's size has 16 bits. */
#define CT_RUNNING_STACK_BYTES 65000

struct ct_running_copy {
    struct ct_registers registers;
    size_t size;
    char stack[CT_RUNNING_STACK_BYTES]; /* from the stack pointer up */
};

enum ct_stack_lack ct_running_copy(pid_t thread, struct ct_running_copy *copy);
