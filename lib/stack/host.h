/* What this package needs of the recorder, and the one lock of its shared tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

struct ct_activity {
    uint64_t progress; /* changes whenever the thread records something */
    bool is_in_call;
};

struct ct_stack_host {
    void (*define)(unsigned kind, const uint64_t *words, size_t count, const char *text, size_t length);
    void (*limitation)(const char *format, ...) CT_PRINTF(1);
    void (*forget_paths)(void); /* the calling thread's known paths are about to be overwritten */

    /* These are called on the sampler's thread. */
    void (*begin_sampling)(void);
    bool (*is_recording)(void);
    struct ct_activity (*inspect)(const void *caller);
    void (*note)(unsigned kind, const uint64_t *words, size_t count, const char *text);
};

/* Whoever uses the package defines it. */
extern const struct ct_stack_host ct_stack_host;

/* Returns false, without the lock, if it stays taken for seconds. Until it has been free again, no later call waits.
 *
 * The holder may hold the loader's lock on its list of objects, which the C library does not release in a forked child.
 * So a fork takes this lock first. */
bool ct_stack_lock(void);
void ct_stack_unlock(void);

/* For a forked child. */
void ct_stack_lock_forget(void);
