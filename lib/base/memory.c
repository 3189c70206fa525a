/* Allocation for code that cannot go on without memory. */
#include "lib/base/memory.h"

#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (memory == NULL) {
        fputs("commtrace: out of memory while reading the trace; try a machine with more\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *ct_memory_allocate(size_t count, size_t size)
{
    return checked(calloc(count > 0 ? count : 1, size));
}

void *ct_memory_allocate_raw(size_t size)
{
    return checked(malloc(size > 0 ? size : 1));
}

void *ct_memory_allocate_lines(size_t count, size_t size)
{
    return memset(checked(aligned_alloc(CT_CACHE_LINE, count * size)), 0, count * size);
}

void ct_slabs_grow(struct ct_slabs *pool, size_t size)
{
    /* Slabs start small, since each of thousands of resolvers has pools. */
    size_t count = (size_t)4 << (arrlen(pool->slabs) < 8 ? arrlen(pool->slabs) : 8);
    char *slab = ct_memory_allocate(count, size);
    arrput(pool->slabs, slab);
    for (size_t i = count; i-- > 0;)
        ct_slabs_give(pool, slab + i * size);
}

void ct_slabs_free(struct ct_slabs *pool)
{
    for (ptrdiff_t i = 0; i < arrlen(pool->slabs); i++)
        free(pool->slabs[i]);
    arrfree(pool->slabs);
    pool->unused = NULL;
}
