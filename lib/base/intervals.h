/* The union of stretches of time, so that a moment in which two things happen counts once. */
#pragma once

#include <stddef.h>

#include "lib/base/window.h"

/* Starts zeroed. */
struct ct_intervals {
    struct ct_window *spans;             /* in order, and apart */
    int64_t forgotten_ns, forgotten_end; /* how much the forgotten spans covered, and where the last one ended */
};

/* Returns how much of the stretch was not covered yet. It is fastest for stretches that come nearly in order. Once
 * there are `limit` spans, the earlier half is forgotten. */
int64_t ct_intervals_add(struct ct_intervals *intervals, int64_t begin, int64_t end, size_t limit);

/* The most of a stretch that forgotten spans may have covered. */
int64_t ct_intervals_forgotten(const struct ct_intervals *intervals, int64_t begin, int64_t end);

struct ct_intervals ct_intervals_copy(const struct ct_intervals *intervals);
bool ct_intervals_contains(const struct ct_intervals *intervals, int64_t time);
void ct_intervals_free(struct ct_intervals *intervals);

/* A limit under which one interval set for each of so many processes stays within a few tens of megabytes. */
size_t ct_intervals_limit(size_t process_count);
