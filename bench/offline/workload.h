/* One job, written both as journals and straight through libotf2. In each step a rank exchanges halos with its
 * neighbours (Irecv, Isend, Waitall), and passes a message along a ring (Send, Recv); each tenth step ends with an
 * all-reduce. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CT_WORKLOAD_STEP_NS 20000
#define CT_WORKLOAD_STEPS_PER_ALL_REDUCE 10

struct ct_made_up_job {
    int ranks;
    uint64_t steps;
};

/* OTF2 events: 16 in a step, and 4 in an all-reduce. */
static inline uint64_t ct_made_up_job_events(struct ct_made_up_job workload)
{
    return (uint64_t)workload.ranks * (16 * workload.steps + 4 * (workload.steps / CT_WORKLOAD_STEPS_PER_ALL_REDUCE));
}

void ct_made_up_job_write_journals(struct ct_made_up_job workload, const char *folder);

/* The same events, with nothing to read and no attributes. `tuned` gives libotf2 the converter's settings. */
void ct_made_up_job_write_archive(struct ct_made_up_job workload, const char *folder, bool tuned);
