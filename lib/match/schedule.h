/* Decides which of a task's processes are read next.
 *
 * Processes take turns in sweeps. A turn is a number of events, so a process that makes few calls covers more time in
 * one than a busy process does. It would run ever further ahead, and all its endpoints would have to wait in the
 * matcher. So a sweep leaves out those that are past a horizon: the time that the slowest process will reach in its
 * next turn. */
#pragma once

#include "lib/match/turn.h"
#include "lib/team/deal.h"

/* Where the unread parts of a task's processes begin, or of all tasks' processes. INT64_MAX if there are none. */
struct ct_frontier {
    int64_t reached;  /* all have been read up to this time */
    int64_t earliest; /* no endpoint that is still to come begins before this */
    int64_t horizon;
};

struct ct_schedule {
    const int64_t *host_offsets;
    struct ct_progress *progress;     /* an stb_ds array, of the task's processes */
    struct ct_progress **open, **due; /* stb_ds arrays: those that are not done, and those of this sweep */
    struct ct_deal deal;              /* of `due` */
    struct ct_frontier frontier;      /* as of the end of the last sweep */
};

/* The first sweep has every process. */
void ct_schedule_open(const struct ct_trace *trace, unsigned thread_count, const int64_t *host_offsets,
                      struct ct_schedule *schedule);
void ct_schedule_close(struct ct_schedule *schedule);

/* Any thread may ask for the next turn of the sweep. NULL if there is none. */
struct ct_progress *ct_schedule_next(struct ct_schedule *schedule, unsigned thread);

/* If the sweep is over: updates `open` and `frontier`, adds the processes that ended in it to the stb_ds array `ended`,
 * and returns true. */
bool ct_schedule_end_sweep(struct ct_schedule *schedule, uint32_t **ended);

/* Begins a sweep of the processes that have not passed the horizon, unless those are fewer than `least`. Then it is a
 * sweep of all. */
void ct_schedule_begin_sweep(struct ct_schedule *schedule, int64_t horizon, size_t least);
