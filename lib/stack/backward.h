/* PyTorch runs a backward pass on threads of its own, while the main thread waits in backward(). Their stacks do not
 * lead to any line of the user's, so their paths go on from the main thread's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct ct_backward {
    bool is_autograd_thread;
    pid_t main_thread;
    uint64_t root;
    uint64_t main_cpu_ns; /* how long the main thread had run when `root` was read */
};

/* Both are for the calling thread. */
void ct_backward_begin(struct ct_backward *backward);

/* The main thread's Python frames as a path, if this is one of autograd's threads and the main thread is waiting for
 * it; else 0. Needs ct_python. Do not hold ct_stack_lock. */
uint64_t ct_backward_root(struct ct_backward *backward);
