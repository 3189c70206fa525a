/* Something that deserves the user's attention. Any analyzer may add findings (see analyzer.h). findings.c gives them
 * their steps and their order, and lib/table puts them into words. */
#pragma once

#include "lib/base/window.h"
#include "lib/symbols/site.h"

enum ct_finding_kind {
    CT_FINDING_STRAGGLER,
    CT_FINDING_IMBALANCE,
    CT_FINDING_SERIALISATION,
    CT_FINDING_SLOWDOWN,
    CT_FINDING_STALL,
    CT_FINDING_SLOW_LINK,
    CT_FINDING_SICK_GPU,
    CT_FINDING_EXPOSED_COMMUNICATION,
    CT_FINDING_SUSPICIOUS,
    CT_FINDING_KIND_COUNT,
};

enum ct_slow_cause {
    CT_CAUSE_UNKNOWN,
    CT_CAUSE_HOST_COMPUTE,
    CT_CAUSE_GPU_COMPUTE,
    CT_CAUSE_DATA_LOADING,
    CT_CAUSE_GARBAGE_COLLECTION,
    CT_CAUSE_FILE_IO,
    CT_CAUSE_BLOCKED,
    CT_CAUSE_CPU_CONTENTION,
    CT_CAUSE_NO_PROGRESS,
    CT_CAUSE_NETWORK,
    CT_CAUSE_GPU_THROTTLED,
    CT_CAUSE_COUNT,
};

struct ct_finding {
    enum ct_finding_kind kind;
    enum ct_slow_cause cause;
    int32_t rank;    /* the chief one, or -1 */
    int32_t *ranks;  /* a sorted stb_ds array, which the finding owns; NULL stands for `rank` alone */
    int64_t ns;      /* what it costs, summed over ranks */
    int64_t gain_ns; /* by which mending it alone would shorten the run; -1 if that is not known */
    /* When it held; empty if that is not known. findings.c turns this into the two steps, which are -1 otherwise. */
    struct ct_window when;
    int64_t first_step, last_step;
    const struct ct_site *path; /* or NULL */
    /* What the wording of its kind needs beyond this. It belongs to the analyzer that made the finding. */
    const void *details;
};
