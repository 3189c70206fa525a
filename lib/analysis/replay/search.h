#pragma once

#include "lib/base/array.h"

/* How many of some records have a time below `limit`. `first` is the time in the first, and they are in its order. */
static inline size_t ct_search_below(const int64_t *first, size_t count, size_t record_size, int64_t limit)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const int64_t *)((const char *)first + middle * record_size) < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The same for an stb_ds array. */
#define CT_SEARCH_BELOW(array, field, limit)                                                                           \
    (arrlenu(array) > 0 ? ct_search_below(&(array)->field, arrlenu(array), sizeof *(array), limit) : 0)
