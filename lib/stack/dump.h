/* Writes the stacks of all threads of this process and of its descendants. Only one thread may use it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Tells enum ct_thread_flag for a thread of this process. */
typedef uint64_t ct_thread_flags_fn(pid_t thread);

void ct_dump_stacks(uint64_t number, ct_thread_flags_fn *flags_of);
