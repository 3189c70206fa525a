/* Percentiles of any number of values, in a few kilobytes. */
#pragma once

#include <stdint.h>

#include "lib/base/compiler.h"

/* Each power of two has 32 buckets, so a percentile is off by at most 1/64 of itself. */
#define CT_HISTOGRAM_BITS 5
#define CT_HISTOGRAM_PRECISION (1.0 / (2 << CT_HISTOGRAM_BITS))

/* Starts zeroed. It holds only the buckets from the least value to the greatest. */
struct ct_histogram {
    uint64_t *counts; /* an stb_ds array */
    uint32_t first, length;
    int64_t least, most;
};

void ct_histogram_widen(struct ct_histogram *histogram, int64_t value);
void ct_histogram_merge(struct ct_histogram *into, const struct ct_histogram *from);
void ct_histogram_free(struct ct_histogram *histogram);

/* The value that `percent` of all are at or below; -1 if there are none. */
int64_t ct_histogram_percentile(const struct ct_histogram *histogram, unsigned percent);

CT_INLINE uint32_t ct_histogram_bucket(int64_t value)
{
    unsigned shift = 63 - CT_HISTOGRAM_BITS - __builtin_clzll((uint64_t)value | 1 << CT_HISTOGRAM_BITS);
    return (shift << CT_HISTOGRAM_BITS) + (uint32_t)(value >> shift);
}

/* `value` must not be negative. */
CT_INLINE void ct_histogram_add(struct ct_histogram *histogram, int64_t value, uint64_t times)
{
    if (CT_UNLIKELY(!histogram->counts || value < histogram->least || value > histogram->most))
        ct_histogram_widen(histogram, value);
    histogram->counts[ct_histogram_bucket(value) - histogram->first] += times;
}
