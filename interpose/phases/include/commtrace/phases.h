/* Names the phases and steps of a program for commtrace. It serves C and C++, and there is nothing to link. Without
 * commtrace, each call is a test of one variable.
 *
 *     commtrace_begin_step();
 *     commtrace_begin("solve");
 *     ...
 *     commtrace_end();
 *     commtrace_end_step();
 *
 * Ranges nest, and each ends on the thread that began it. */
#ifndef COMMTRACE_PHASES_H
#define COMMTRACE_PHASES_H

#include <dlfcn.h>

/* Returns the address of one of commtrace's functions, or 0. `known` keeps the answer, and is its own address for none.
 */
static inline void *commtrace_find_(void **known, const char *name)
{
    void *found = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (__builtin_expect(!found, 0)) {
        found = dlsym(0, name); /* 0 is RTLD_DEFAULT, which needs _GNU_SOURCE */
        if (!found) {
            found = (void *)known;
            dlerror();
        }
        __atomic_store_n(known, found, __ATOMIC_RELAXED);
    }
    return found == (void *)known ? 0 : found;
}

static inline void commtrace_begin(const char *name)
{
    static void *known;
    void *found = commtrace_find_(&known, "commtrace_push_range");
    void (*push)(const char *);
    __builtin_memcpy(&push, &found, sizeof push);
    if (found)
        push(name);
}

static inline void commtrace_end(void)
{
    static void *known;
    void *found = commtrace_find_(&known, "commtrace_pop_range");
    void (*pop)(void);
    __builtin_memcpy(&pop, &found, sizeof pop);
    if (found)
        pop();
}

/* One pass of the main loop. The report then takes these for the steps, and does not look for them itself. */
static inline void commtrace_begin_step(void)
{
    commtrace_begin("commtrace step");
}

static inline void commtrace_end_step(void)
{
    commtrace_end();
}

#endif
