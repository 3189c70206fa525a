/* Keeps a sorted list of separate spans. */
#include "lib/analysis/coverage.h"

#include <sys/param.h>

#include "lib/analysis/array.h"

/* How many spans begin at or before `time`. */
static size_t count_begun(const struct ct_coverage *coverage, int64_t time)
{
    size_t low = 0;
    size_t high = arrlenu(coverage->spans);
    if (high == 0 || coverage->spans[high - 1].begin <= time)
        return high;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (coverage->spans[middle].begin <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t ct_coverage_add(struct ct_coverage *coverage, int64_t begin, int64_t end, size_t limit)
{
    if (end <= begin)
        return 0;
    if (arrlenu(coverage->spans) > limit)
        arrdeln(coverage->spans, 0, limit / 2);

    size_t after = count_begun(coverage, end);
    size_t first = after;
    struct ct_window joined = {begin, end};
    int64_t covered = 0;
    while (first > 0 && coverage->spans[first - 1].end >= begin) {
        struct ct_window touched = coverage->spans[--first];
        covered += touched.end - touched.begin;
        joined = (struct ct_window){MIN(joined.begin, touched.begin), MAX(joined.end, touched.end)};
    }

    size_t tail = arrlenu(coverage->spans) - after;
    if (first == after)
        arrput(coverage->spans, joined);
    if (tail > 0)
        memmove(coverage->spans + first + 1, coverage->spans + after, tail * sizeof joined);
    coverage->spans[first] = joined;
    arrsetlen(coverage->spans, first + 1 + tail);
    return joined.end - joined.begin - covered;
}

bool ct_coverage_contains(const struct ct_coverage *coverage, int64_t time)
{
    size_t begun = count_begun(coverage, time);
    return begun > 0 && time < coverage->spans[begun - 1].end;
}

void ct_coverage_free(struct ct_coverage *coverage)
{
    arrfree(coverage->spans);
}

size_t ct_coverage_limit(size_t process_count)
{
    return MAX(64, MIN(16384, (1 << 19) / MAX(process_count, 1)));
}
