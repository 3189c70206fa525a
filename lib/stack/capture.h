/* Reads another thread's stack while it goes on. Only one thread may use it. Do not hold ct_stack_lock. */
#pragma once

#include "lib/stack/task.h"

enum ct_capture_depth {
    CT_CAPTURE_BRIEF,   /* Python's frames; without any, the native ones of a blocked thread */
    CT_CAPTURE_BLOCKED, /* Python's frames, and the native ones of a blocked thread */
    CT_CAPTURE_ALL,     /* the native ones of a running thread too, which takes a moment */
};

struct ct_capture {
    uint64_t path;
    enum ct_thread_state state;
    enum ct_stack_lack lack;
    bool is_collecting;
    uintptr_t python_state; /* saves a search when it is passed in again for the same thread */
};

/* For a thread of another process, ct_child_read must have been called for that. */
void ct_capture_thread(struct ct_task task, enum ct_capture_depth depth, struct ct_capture *capture);
