/* Made-up jobs, for benchmarks and tests of whatever reads journals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CT_WORKLOAD_STEP_NS 20000
#define CT_WORKLOAD_STEPS_PER_ALL_REDUCE 10

struct ct_made_up_job {
    int ranks;
    uint64_t steps;
    int hosts;
};

enum ct_made_up_shape {
    /* In each step a rank exchanges halos with its neighbours (Irecv, Isend, Waitall), and passes a message along a
     * ring (Send, Recv). Each tenth step ends with an all-reduce. */
    CT_SHAPE_HALO,
    CT_SHAPE_PIPELINE, /* whose first stage, rank 0, keeps all others waiting */
    CT_SHAPE_REVERSED, /* the same, from the last rank down */
    CT_SHAPE_ALL_TO_ALL,
    CT_SHAPE_FREED, /* a ring whose ranks free the requests of their sends */
};

/* OTF2 events of CT_SHAPE_HALO: 16 in a step, and 4 in an all-reduce. */
static inline uint64_t ct_made_up_job_events(struct ct_made_up_job workload)
{
    return (uint64_t)workload.ranks * (16 * workload.steps + 4 * (workload.steps / CT_WORKLOAD_STEPS_PER_ALL_REDUCE));
}

void ct_made_up_job_write_journals(struct ct_made_up_job job, enum ct_made_up_shape shape, const char *folder);

/* Holds a file open for each rank, and needs two ranks or more. */
void ct_made_up_job_write_random(struct ct_made_up_job shape, unsigned seed, const char *folder);

/* The events of CT_SHAPE_HALO straight through libotf2, with nothing to read and no attributes. `tuned` gives libotf2
 * the converter's settings. */
void ct_made_up_job_write_archive(struct ct_made_up_job workload, const char *folder, bool tuned);
