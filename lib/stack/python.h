/* Reads Python's frames without the GIL. All of it needs ct_python to be set.
 *
 * A thread's own frames stand still while it is in a wrapper, so it reads them directly, with a `peek` of NULL. Those
 * of any other thread may change or be freed at any moment, and are read through a peek. */
#pragma once

#include <pthread.h>

#include "lib/format/stack_records.h"
#include "lib/stack/peek.h"
#include "lib/stack/python_layout.h"

/* The Python of this process, or of a child that runs the same one. */
struct ct_python_reader {
    struct ct_peek *peek;
    intptr_t shift; /* how much higher the interpreter was loaded there than here */
};

struct ct_python_frame {
    uintptr_t address, code;
    int64_t offset; /* of the instruction, in bytes */
    /* An address in the native frame of the interpreter's run that this frame belongs to. 0 if the version has none. */
    uintptr_t anchor;
};

struct ct_python_stack {
    size_t count;
    struct ct_python_frame frames[CT_PATH_MAX_FRAMES]; /* innermost first */
};

/* A hash of the calling thread's frames, or 0 if it has none. It needs no lock and makes no system call. */
uint64_t ct_python_own_fingerprint(void);
void ct_python_read_own(struct ct_python_stack *stack);

/* The PyThreadState of a thread, by the system's id, or 0. */
uintptr_t ct_python_find_thread(struct ct_python_reader reader, pid_t thread);
bool ct_python_is_thread(struct ct_python_reader reader, uintptr_t state, pid_t thread);
void ct_python_read(struct ct_python_reader reader, uintptr_t state, struct ct_python_stack *stack);

/* Cuts `stack` to the outer frames that a later reading confirms, and returns whether the two were the same. */
bool ct_python_confirm(struct ct_python_stack *stack, const struct ct_python_stack *later);

bool ct_python_is_collecting(struct ct_python_reader reader);

struct ct_python_place {
    struct ct_frame_words words; /* all zeros if the frame has no line, or cannot be read */
    bool is_autograd;            /* it lies in PyTorch's package of that name */
};

/* Hold ct_stack_lock. Defines the frame's code in the journal. */
struct ct_python_place ct_python_place_of(struct ct_python_reader reader, const struct ct_python_frame *frame);

/* For a forked child. */
void ct_python_forget(void);
