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

/* Where code keeps frame pointers, each saved one tells where the next two words are, which spares their addresses. */
struct ct_frame_link {
    const uint64_t *frame;
    uint64_t return_address; /* of that frame */
};

/* Both lists end with an entry that points to this struct and never agrees, which spares their loops a second test. */
struct ct_known_path {
    const void *frame;       /* the frame pointer that it starts from */
    uint64_t return_address; /* of that frame */
    uint64_t unload_count;   /* a dlclose ends every known path at once */
    uint64_t path;           /* 0 if Python's frames have to be looked at too */
    uint64_t native_key;
    const struct ct_stack_word *words; /* those that come after the links, or NULL */
    struct ct_frame_link links[];
};

/* The calling thread's table of 2^CT_PATH_TABLE_BITS, or NULL. */
extern CT_THREAD_LOCAL const struct ct_known_path **ct_known_paths __attribute__((visibility("hidden")));

/* A frame pointer points to the caller's, and the return address follows. */
CT_INLINE uint64_t ct_path_return_address(const void *frame)
{
    return ((const uint64_t *)frame)[1];
}

CT_INLINE uint64_t ct_path_first_key(const void *frame)
{
    return ((uintptr_t)frame << 16 ^ ct_path_return_address(frame)) * 0x9e3779b97f4a7c15U;
}

CT_INLINE bool ct_path_starts_at(const struct ct_known_path *known, const void *frame)
{
    return CT_LIKELY(known->frame == frame) && CT_LIKELY(known->return_address == ct_path_return_address(frame)) &&
           CT_LIKELY(known->unload_count == atomic_load_explicit(&ct_code_unload_count, memory_order_relaxed));
}

/* Returns the frame of the first link that differs from the stack, and sets `*inner` to the frame before. */
CT_INLINE const uint64_t *ct_path_compare_links(const struct ct_frame_link *link, const uint64_t **inner)
{
    for (;; link += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            const uint64_t *outer = link[i].frame;
            if (CT_UNLIKELY(**inner != (uintptr_t)outer) || CT_UNLIKELY(outer[1] != link[i].return_address))
                return outer;
            *inner = outer;
        }
    }
}

CT_INLINE const uint64_t *ct_path_compare_words(const struct ct_stack_word *word)
{
    for (;; word += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            const uint64_t *at = (const uint64_t *)word[i].at;
            if (CT_UNLIKELY(*at != word[i].value))
                return at;
        }
    }
}

/* The address of the first word of the stack that has changed, or that of `known` if none has. */
CT_INLINE const uint64_t *ct_path_compare(const struct ct_known_path *known, const void *frame)
{
    const uint64_t *inner = frame, *outer = ct_path_compare_links(known->links, &inner);
    if (CT_UNLIKELY((const void *)outer != known))
        return *inner != (uintptr_t)outer ? inner : outer + 1;
    return known->words != NULL ? ct_path_compare_words(known->words) : outer;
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
        const uint64_t *changed = ct_path_starts_at(known, frame) ? ct_path_compare(known, frame) : NULL;
        if (CT_LIKELY((const void *)changed == known))
            return known;
        key = ct_memo_mix(key, changed != NULL ? *changed : 0);
    }
    return NULL;
}

/* `frame` is __builtin_frame_address(0). Returns NULL unless the path is known and purely native. It calls no function.
 * The result may be read until the host's forget_paths is called, or the thread ends. */
CT_INLINE const struct ct_known_path *ct_path_recall(const void *frame)
{
    if (CT_UNLIKELY(ct_known_paths == NULL))
        return NULL;
    /* In a process with Python no path is purely native, and the search would be made twice. */
    const struct ct_known_path *first = ct_known_paths[ct_path_first_key(frame) >> (64 - CT_PATH_TABLE_BITS)];
    if (CT_UNLIKELY(first == NULL || first->path == 0))
        return NULL;
    const struct ct_known_path *known = ct_path_search(frame, &(const struct ct_known_path **){NULL});
    return CT_LIKELY(known != NULL && known->path != 0) ? known : NULL;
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
