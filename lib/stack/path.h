/* The call path of the calling thread.
 *
 * The first call along a path walks the stack, and remembers which words of it the walk depended on: each return
 * address, and each saved frame pointer that a rule used. A later call from the same stack frame only compares those
 * words. They are compared in order, innermost first. While they agree, the frames so far are the same and have the
 * same sizes, so the next word still lies in a live frame and can be read safely. */
#pragma once

#include "lib/stack/memo.h"
#include "lib/stack/native.h"

#define CT_PATH_TABLE_BITS 12
#define CT_PATH_MAX_HOPS 12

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

/* Returns the known path, or NULL and the place for a new one. The thread must have a table.
 *
 * Say that solve and smooth both call reduce, with frames of the same size. The path through solve came first and took
 * the first place. The one through smooth differs from it in one word, and the value of that word picks its next place.
 * So many paths from one frame form a tree, and few are compared. */
CT_INLINE const struct ct_known_path *ct_path_search(const void *frame, const struct ct_known_path ***place)
{
    uint64_t key = ct_path_first_key(frame);
    for (int hops = 0; hops < CT_PATH_MAX_HOPS; hops++) {
        *place = &ct_known_paths[key >> (64 - CT_PATH_TABLE_BITS)];
        const struct ct_known_path *known = **place;
        if (CT_UNLIKELY(known == NULL))
            return NULL;
        const struct ct_stack_word *word = CT_LIKELY(known->frame == frame) ? ct_path_compare(known) : NULL;
        if (CT_LIKELY(word == known->end))
            return known;
        key = ct_memo_mix(key, word != NULL ? *word->at : 0);
    }
    return NULL;
}

/* `frame` is __builtin_frame_address(0). Returns 0 unless the path is known and purely native. It calls no function. */
CT_INLINE uint64_t ct_path_recall(const void *frame)
{
    if (CT_UNLIKELY(ct_known_paths == NULL))
        return 0;
    /* In a process with Python no path is purely native, and the search would be made twice. */
    const struct ct_known_path *first = ct_known_paths[ct_path_first_key(frame) >> (64 - CT_PATH_TABLE_BITS)];
    if (CT_UNLIKELY(first == NULL || first->path == 0))
        return 0;
    const struct ct_known_path *known = ct_path_search(frame, &(const struct ct_known_path **){NULL});
    return CT_LIKELY(known != NULL) ? known->path : 0;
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
