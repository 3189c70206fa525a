/* Chooses the newest stretch of a run, and keeps the numbers of its steps right although the part before is not read.
 *
 * One look saw step 812 begin at 12:00:03.1. The next reads from a later checkpoint, and the fifth step that it finds
 * begins at that time. So the first one that it finds is step 808.
 *
 * Times that last from one look to the next are dates, since each opening of a trace fits its clocks anew. */
#pragma once

#include "lib/analysis/analysis.h"

/* Starts as all zeros for each run. */
struct ct_stretch {
    uint64_t begin;    /* the date from which the next look reads; 0 if none has been chosen */
    unsigned halvings; /* of its usual length, because looks took too long */
    int64_t step_ns;   /* the median step that was last seen, or 0 */

    /* A recent step. Its date is 0 if none is known. */
    uint64_t step, step_date;
    int64_t step_length;
    bool is_count_in_doubt;
    uint64_t count_due_ns; /* by CLOCK_MONOTONIC */
};

static inline uint64_t ct_stretch_date(const struct ct_trace_info *info, int64_t time)
{
    return info->realtime_ns + (uint64_t)time;
}

static inline int64_t ct_stretch_time(const struct ct_trace_info *info, uint64_t date)
{
    return (int64_t)(date - info->realtime_ns);
}

/* Opens the run in `folder` at a checkpoint before the stretch. */
bool ct_stretch_open(struct ct_stretch *stretch, const char *folder, unsigned thread_count, struct ct_trace **trace,
                     struct ct_error *error);

/* The window of the stretch in that trace, and the number of the first step that the trace shows. */
struct ct_selection ct_stretch_select(struct ct_stretch *stretch, struct ct_trace *trace);

/* Moves on after a look that has used so much CPU time. */
void ct_stretch_advance(struct ct_stretch *stretch, const struct ct_analysis *analysis, int64_t cost_ns);
