/* The call path of the calling thread.
 *
 * The first call along a path walks the stack, and remembers which words of it the walk depended on: each return
 * address, and each saved frame pointer that a rule used. A later call from the same stack frame only compares those
 * words. They are compared in order, innermost first. While they agree, the frames so far are the same and have the
 * same sizes, so the next word still lies in a live frame and can be read safely. */
#pragma once

#include "lib/stack/native.h"

#define CT_PATH_TABLE_BITS 12

struct ct_known_path {
    const void *frame; /* the frame pointer that it starts from */
    uint64_t path;     /* 0 if Python's frames have to be looked at too */
    uint64_t native_key;
    const struct ct_stack_word *end;
    struct ct_stack_word words[];
};

/* The calling thread's table of 2^CT_PATH_TABLE_BITS, or NULL. */
extern CT_THREAD_LOCAL const struct ct_known_path **ct_known_paths __attribute__((visibility("hidden")));

/* A frame pointer points to the caller's, and the return address follows. */
CT_INLINE uint64_t ct_path_first_key(const void *frame)
{
    return ((uintptr_t)frame << 16 ^ ((const uint64_t *)frame)[1]) * 0x9e3779b97f4a7c15U;
}

/* The first word that differs from the stack. That at `end` always does, which spares the loop a second test. */
CT_INLINE const struct ct_stack_word *ct_path_compare(const struct ct_known_path *known)
{
    for (const struct ct_stack_word *word = known->words;; word += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            if (CT_UNLIKELY(*word[i].at != word[i].value))
                return &word[i];
        }
    }
}

/* `frame` is __builtin_frame_address(0). Returns 0 unless the path is the first one that came from this frame and this
 * return address, and is purely native. It calls no function. */
CT_INLINE uint64_t ct_path_recall(const void *frame)
{
    if (CT_UNLIKELY(ct_known_paths == NULL))
        return 0;
    const struct ct_known_path *known = ct_known_paths[ct_path_first_key(frame) >> (64 - CT_PATH_TABLE_BITS)];
    if (CT_UNLIKELY(known == NULL || known->frame != frame || known->path == 0))
        return 0;
    /* The result does not wait for the comparison, whose branches are predicted. */
    if (CT_UNLIKELY(ct_path_compare(known) != known->end))
        return 0;
    return known->path;
}

/* The general form, which defines new paths in the journal. `top` is __builtin_dwarf_cfa() of the same function as
 * `frame`. Returns 0 only if memory has run out or the lock is stuck. */
uint64_t ct_path_find(const void *frame, uintptr_t top);

/* For after dlclose: what was known about addresses may be wrong now. */
void ct_path_notice_unloading(void);

/* Frees what the calling thread remembers. */
void ct_path_end_thread(void);

/* For a forked child, whose journal knows no paths yet. */
void ct_path_forget(void);
