/* Allocation for code that cannot go on without memory. */
#pragma once

#include <stddef.h>

#include "lib/base/compiler.h"

/* Zeroed. Ends the process with a message if there is no memory. */
void *ct_memory_allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* The same, but not zeroed. */
void *ct_memory_allocate_raw(size_t size) __attribute__((returns_nonnull));

/* Zeroed, for objects that different threads write: it starts at a cache line, and `size` must be a multiple of one. */
#define CT_CACHE_LINE 64
void *ct_memory_allocate_lines(size_t count, size_t size) __attribute__((returns_nonnull));

/* Objects of one size that come and go often. Starts as all zeros. */
struct ct_slabs {
    void *unused; /* linked through their first word */
    void **slabs; /* an stb_ds array */
};

void ct_slabs_grow(struct ct_slabs *pool, size_t size);

/* Frees every object, in use or not. */
void ct_slabs_free(struct ct_slabs *pool);

/* The object is not zeroed. */
CT_INLINE void *ct_slabs_take(struct ct_slabs *pool, size_t size)
{
    if (CT_UNLIKELY(pool->unused == NULL))
        ct_slabs_grow(pool, size);
    void *object = pool->unused;
    __builtin_memcpy(&pool->unused, object, sizeof(void *));
    return object;
}

CT_INLINE void ct_slabs_give(struct ct_slabs *pool, void *object)
{
    __builtin_memcpy(object, &pool->unused, sizeof(void *));
    pool->unused = object;
}
