/* A stretch of a trace, as the flags --from and --to choose it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

/* Nanoseconds from the start of the trace. `begin` is inside, and `end` is not. */
struct ct_window {
    int64_t begin, end;
};

#define CT_WINDOW_HELP                                                                                                 \
    "  --from TIME      start here: 1.5s, 200ms, 30us or 2min after the start of the trace\n"                          \
    "  --to TIME        stop here; a number without a unit is seconds\n"

/* Takes the values of the two flags, or NULL for one that was not given, which leaves that side open. */
bool ct_window_parse(const char *from, const char *to, struct ct_window *window, struct ct_error *error);

/* Fails if the window begins after a trace of this length has ended. */
bool ct_window_check(struct ct_window window, int64_t duration, struct ct_error *error);

static inline bool ct_window_contains(struct ct_window window, int64_t time)
{
    return time >= window.begin && time < window.end;
}

static inline bool ct_window_overlaps(struct ct_window window, int64_t begin, int64_t end)
{
    return end >= window.begin && begin < window.end;
}

static inline int64_t ct_window_clamp(struct ct_window window, int64_t time)
{
    if (time < window.begin)
        return window.begin;
    return time > window.end ? window.end : time;
}
