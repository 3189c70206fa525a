/* What the threads of a process did between their calls, and where they were when it had fallen silent. */
#pragma once

#include "lib/format/stack_records.h"
#include "lib/model/trace.h"

/* One look at a thread. It is taken at a random moment, so `path`, `state` and `flags` are a fair sample of the stretch
 * of `wall_ns` that ends there. The other two times are exact sums over that stretch, calls included. The stretches of
 * a thread follow each other with no gap. They last about a tenth of a second, and longer in a long silence. */
struct ct_sample {
    uint32_t thread_id; /* the system's; that of the process for its main thread */
    enum ct_thread_state state;
    uint32_t flags; /* enum ct_thread_flag */
    uint64_t path;  /* for ct_site_find; 0 inside a call, and in running native code with no Python above it */
    int64_t wall_ns, cpu_ns, waiting_for_core_ns;
};

#define CT_THREAD_NAME_BYTES 96

/* A thread of the process or of one of its descendants, as it was last seen in a silence. */
struct ct_thread_stack {
    uint32_t pid, thread_id;
    int32_t stream; /* as in its struct ct_location; -1 if it has recorded nothing */
    enum ct_thread_state state;
    uint32_t flags; /* enum ct_thread_flag */
    enum ct_stack_lack lack;
    uint64_t path;
    int64_t time;
    bool is_exception; /* it is where an uncaught Python exception was raised, and `name` is that one's type */
    char name[CT_THREAD_NAME_BYTES];
};

/* An stb_ds array: the exception that ended the process, or else the stacks of its last silence. It may have gone on
 * since those were taken. */
struct ct_thread_stack *ct_trace_last_stacks(struct ct_trace *trace, const struct ct_process *process);
