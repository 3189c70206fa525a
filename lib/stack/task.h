/* What the kernel tells about a thread, without stopping it or sending it a signal. */
#pragma once

#include <sys/types.h>

#include "lib/format/stack_records.h"

struct ct_task {
    pid_t pid, thread;
};

struct ct_task_call {
    enum ct_thread_state state;
    /* Of a blocked thread. Both are 0 if it is running, or if the system does not tell. */
    uintptr_t stack_pointer, next_instruction;
};

struct ct_task_times {
    uint64_t cpu_ns, waiting_for_core_ns;
    uint64_t turns; /* how often it has been put on a core */
};

struct ct_task_call ct_task_call(struct ct_task task);

/* All zeros if the thread has ended, or the kernel keeps no such figures. */
struct ct_task_times ct_task_times(struct ct_task task);

/* To files, pipes and sockets, so far; 0 if the kernel does not count them. */
uint64_t ct_task_written_bytes(struct ct_task task);

/* Exact even while it runs, but only for a thread of this process; 0 is the calling one. Returns 0 if it has ended. */
uint64_t ct_task_cpu_ns(pid_t thread);

#define CT_TASK_NAME_BYTES 17
void ct_task_name(struct ct_task task, char name[CT_TASK_NAME_BYTES]);

/* Each fills in at most `capacity` ids, and returns how many. Parents come before their children. */
size_t ct_task_list_threads(pid_t pid, size_t capacity, pid_t *threads);
size_t ct_task_list_descendants(pid_t pid, size_t capacity, pid_t *processes);
