/* Keeps a sorted list of separate spans. */
#include "lib/base/intervals.h"

#include <sys/param.h>

#include "lib/base/array.h"

/* How many spans begin at or before `time`. */
static size_t count_begun(const struct ct_intervals *intervals, int64_t time)
{
    size_t low = 0;
    size_t high = arrlenu(intervals->spans);
    if (high == 0 || intervals->spans[high - 1].begin <= time)
        return high;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (intervals->spans[middle].begin <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void forget(struct ct_intervals *intervals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        intervals->forgotten_ns += intervals->spans[i].end - intervals->spans[i].begin;
    intervals->forgotten_end = intervals->spans[count - 1].end;
    arrdeln(intervals->spans, 0, count);
}

int64_t ct_intervals_forgotten(const struct ct_intervals *intervals, int64_t begin, int64_t end)
{
    return MAX(MIN(MIN(end, intervals->forgotten_end) - begin, intervals->forgotten_ns), 0);
}

struct ct_intervals ct_intervals_copy(const struct ct_intervals *intervals)
{
    struct ct_intervals copy = *intervals;
    copy.spans = NULL;
    for (size_t i = 0; i < arrlenu(intervals->spans); i++)
        arrput(copy.spans, intervals->spans[i]);
    return copy;
}

int64_t ct_intervals_add(struct ct_intervals *intervals, int64_t begin, int64_t end, size_t limit)
{
    if (end <= begin)
        return 0;
    if (arrlenu(intervals->spans) >= limit)
        forget(intervals, limit / 2);

    size_t after = count_begun(intervals, end);
    size_t first = after;
    struct ct_window joined = {begin, end};
    int64_t covered = 0;
    while (first > 0 && intervals->spans[first - 1].end >= begin) {
        struct ct_window touched = intervals->spans[--first];
        covered += touched.end - touched.begin;
        joined = (struct ct_window){MIN(joined.begin, touched.begin), MAX(joined.end, touched.end)};
    }

    size_t tail = arrlenu(intervals->spans) - after;
    if (first == after)
        arrput(intervals->spans, joined);
    if (tail > 0)
        memmove(intervals->spans + first + 1, intervals->spans + after, tail * sizeof joined);
    intervals->spans[first] = joined;
    arrsetlen(intervals->spans, first + 1 + tail);
    return joined.end - joined.begin - covered;
}

bool ct_intervals_contains(const struct ct_intervals *intervals, int64_t time)
{
    size_t begun = count_begun(intervals, time);
    return begun > 0 && time < intervals->spans[begun - 1].end;
}

void ct_intervals_free(struct ct_intervals *intervals)
{
    arrfree(intervals->spans);
}

size_t ct_intervals_limit(size_t process_count)
{
    return MAX(16, MIN(16384, (1 << 19) / MAX(process_count, 1)));
}
