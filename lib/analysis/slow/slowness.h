/* Why a job is slow: stragglers, imbalance, serialisation, slowdowns and stalls. */
#pragma once

#include "lib/analysis/finding.h"
#include "lib/analysis/replay/change.h"
#include "lib/model/edge.h"

#define CT_STALLS_NAMED 4

/* The details of those kinds of finding. Any pointer may be NULL. */
struct ct_slowness {
    enum ct_side side;         /* on which the time is lost; 0 if it is no rank's work */
    int64_t lost_ns;           /* by one of its ranks: in each of `steps`, or in all if that is 0 */
    uint64_t steps;            /* how many are affected */
    int64_t step_ns, usual_ns; /* how long those take, and how long they did before, or would without it */
    bool has_onset, has_end;   /* whether the steps before, and those after, are free of it */
    bool moves;                /* from rank to rank */
    bool is_of_all_ranks;
    int64_t hidden_ns; /* if a slower rank hides it: what it would gain once that one is mended; else 0 */
    uint64_t stalled[CT_STALLS_NAMED]; /* the first of the steps */

    /* Where the time goes. */
    const struct ct_site *work_path;
    const struct ct_region *kernel;
    const struct ct_region *next_call; /* which ends the work */
    const struct ct_site *next_path;
    const struct ct_region *range;
    int64_t range_ns; /* by which its chief rank works longer there than the others, in all */

    /* Where the others wait. */
    const char *wait_function;
    const struct ct_site *wait_path;
    const struct ct_comm *wait_comm;
    enum ct_edge_kind wait_kind;

    struct ct_change change; /* that would mend it; it owns the arrays */
    bool keeps_estimate;     /* of its gain, since no change describes it */
};

struct ct_analysis;

/* Adds to the findings of an analysis whose analyzers have finished. */
void ct_slowness_find(struct ct_analysis *analysis);
void ct_slowness_free(struct ct_analysis *analysis);
