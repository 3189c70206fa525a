/* A histogram whose buckets grow with the logarithm of the value. */
#include "lib/base/histogram.h"

#include <sys/param.h>

#include "lib/base/array.h"

void ct_histogram_widen(struct ct_histogram *histogram, int64_t value)
{
    histogram->least = histogram->counts ? MIN(histogram->least, value) : value;
    histogram->most = histogram->counts ? MAX(histogram->most, value) : value;
    uint32_t first = ct_histogram_bucket(histogram->least);
    uint32_t length = ct_histogram_bucket(histogram->most) - first + 1;
    if (length == histogram->length)
        return;

    uint64_t *counts = ct_array_reach(NULL, sizeof *counts, length - 1);
    if (histogram->counts)
        memcpy(counts + (histogram->first - first), histogram->counts, histogram->length * sizeof *counts);
    arrfree(histogram->counts);
    histogram->counts = counts;
    histogram->first = first;
    histogram->length = length;
}

void ct_histogram_merge(struct ct_histogram *into, const struct ct_histogram *from)
{
    if (!from->counts)
        return;
    ct_histogram_widen(into, from->least);
    ct_histogram_widen(into, from->most);
    for (uint32_t i = 0; i < from->length; i++)
        into->counts[from->first - into->first + i] += from->counts[i];
}

void ct_histogram_free(struct ct_histogram *histogram)
{
    arrfree(histogram->counts);
    *histogram = (struct ct_histogram){0};
}

static int64_t bucket_middle(uint32_t bucket)
{
    unsigned shift = MAX(bucket >> CT_HISTOGRAM_BITS, 1) - 1;
    uint64_t lowest = (uint64_t)(bucket - (shift << CT_HISTOGRAM_BITS)) << shift;
    return (int64_t)(lowest + ((1ULL << shift) >> 1));
}

int64_t ct_histogram_percentile(const struct ct_histogram *histogram, unsigned percent)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < histogram->length; i++)
        total += histogram->counts[i];

    uint64_t wanted = (total * percent + 99) / 100;
    uint64_t seen = 0;
    for (uint32_t i = 0; i < histogram->length; i++) {
        seen += histogram->counts[i];
        if (seen >= wanted)
            return MIN(MAX(bucket_middle(histogram->first + i), histogram->least), histogram->most);
    }
    return -1;
}
