/* stb_ds arrays that are indexed by dense numbers, and grow with zeroed elements as those numbers turn up. */
#pragma once

#include <stb/stb_ds.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"

CT_INLINE void *ct_array_reach(void *array, size_t element_size, size_t index)
{
    size_t length = array ? stbds_header(array)->length : 0;
    if (CT_LIKELY(array && index < length))
        return array;

    /* Many such arrays, one for each process, never get a second element. stb_ds would make room for four. */
    if (array == NULL) {
        stbds_array_header *header = ct_memory_allocate(1, sizeof *header + (index + 1) * element_size);
        header->length = header->capacity = index + 1;
        return header + 1;
    }
    array = stbds_arrgrowf(array, element_size, index + 1 - length, 0);
    memset((char *)array + length * element_size, 0, (index + 1 - length) * element_size);
    stbds_header(array)->length = index + 1;
    return array;
}

/* The address of an element, which holds until the array next grows. */
#define CT_ARRAY_AT(array, index)                                                                                      \
    ((array) = ct_array_reach(array, sizeof(__typeof__(*(array))), index), &(array)[index])

/* Gives back the room that an array has beyond its elements. They may move. */
#define CT_ARRAY_FIT(array) ((array) = ct_array_fit(array, sizeof(__typeof__(*(array)))))

static inline void *ct_array_fit(void *array, size_t element_size)
{
    if (array == NULL || stbds_header(array)->length == stbds_header(array)->capacity)
        return array;
    size_t length = stbds_header(array)->length;
    void *fitted =
        length > 0 ? memcpy(ct_array_reach(NULL, element_size, length - 1), array, length * element_size) : NULL;
    arrfree(array);
    return fitted;
}

/* Adds the elements of another stb_ds array at the end. */
#define CT_ARRAY_APPEND(array, more)                                                                                   \
    (arrlenu(more) > 0 ? (void)memcpy(arraddnptr(array, arrlenu(more)), more, arrlenu(more) * sizeof *(array))         \
                       : (void)0)

/* Empties an array and keeps its memory. */
CT_INLINE void ct_array_clear(void *array)
{
    if (array)
        stbds_header(array)->length = 0;
}

/* As qsort, which must not be given the NULL that an empty array is. */
static inline void ct_array_sort(void *array, size_t element_size, int (*compare)(const void *, const void *))
{
    if (array)
        qsort(array, stbds_header(array)->length, element_size, compare);
}

static inline int ct_array_order(int64_t left, int64_t right)
{
    return (left > right) - (left < right);
}
