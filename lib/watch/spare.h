/* Chooses the stretches of a run that are to outlast the dropping of old events, and asks the agents for them by making
 * their folders (see lib/agent/spare.h). */
#pragma once

#include "lib/analysis/analysis.h"
#include "lib/analysis/hang/hang.h"

/* Together, as many as the agents fill. */
#define CT_SPARED_ALARMS 5
#define CT_SPARED_STEPS 3

/* In seconds since 1970. A place that is free is all zeros. */
struct ct_spared_stretch {
    uint64_t begin, end;
    int64_t worth; /* the one with the least gives way */
};

/* Starts as all zeros for each run. */
struct ct_spared {
    struct ct_spared_stretch alarms[CT_SPARED_ALARMS], steps[CT_SPARED_STEPS];
    uint64_t examined_until; /* the date up to which steps have been looked at */
};

/* For an alarm that has just been raised. The first alarm of the run stays, and the newest. */
void ct_spare_alarm(struct ct_spared *spared, const struct ct_analysis *analysis, const struct ct_hang *hang);
void ct_spare_slowest_steps(struct ct_spared *spared, const struct ct_analysis *analysis);

/* Removes the folders that are still empty when the run has ended. Their events are its last, and so are kept. */
void ct_spare_withdraw(const struct ct_spared *spared, const char *folder);
