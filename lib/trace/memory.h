/* Allocation for code that cannot go on without memory. */
#pragma once

#include <stddef.h>

#include "lib/base/compiler.h"

/* Zeroed. Ends the process with a message if there is no memory. */
void *ct_memory_allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Objects of one size that come and go often. Starts as all zeros. */
struct ct_pool {
    void *unused; /* linked through their first word */
    void **slabs; /* an stb_ds array */
};

void ct_pool_grow(struct ct_pool *pool, size_t size);

/* Frees every object, in use or not. */
void ct_pool_free(struct ct_pool *pool);

/* The object is not zeroed. */
CT_INLINE void *ct_pool_take(struct ct_pool *pool, size_t size)
{
    if (CT_UNLIKELY(pool->unused == NULL))
        ct_pool_grow(pool, size);
    void *object = pool->unused;
    __builtin_memcpy(&pool->unused, object, sizeof(void *));
    return object;
}

CT_INLINE void ct_pool_give(struct ct_pool *pool, void *object)
{
    __builtin_memcpy(object, &pool->unused, sizeof(void *));
    pool->unused = object;
}
