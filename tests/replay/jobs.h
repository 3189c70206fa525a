/* Simulates small jobs and writes their journals. A job can be run with its fault and without, so that a predicted gain
 * can be held against the true one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define JOB_RANKS 4
#define MS 1000000LL

enum job_shape {
    JOB_ALL_REDUCE, /* two pieces of work, each followed by an all-reduce */
    JOB_CHAIN,      /* each rank receives, works and sends on; then an all-reduce */
    JOB_RING,       /* work, then a message to each neighbour */
    JOB_POLLING,    /* the same, but the receive is polled for */
    JOB_TRAINING,   /* loads a batch, launches kernels with all-reduces on a second stream, and synchronizes */
};

struct job {
    enum job_shape shape;
    int steps;
    int64_t work_ns, transfer_ns;
    double noise; /* each piece of work varies by up to this share */

    /* In these steps, the first piece of work of these ranks takes longer. */
    unsigned slow_ranks; /* a bit for each */
    int first_step, last_step, every;
    int64_t extra_ns;
    bool rotates; /* the slow rank is another in each step */
    bool on_gpu;  /* it is every kernel that takes longer */
    bool on_link; /* it is their messages to the next rank that take longer */

    bool hides_sync; /* its journals lack the synchronization */
};

/* Returns when the job ended. `step_begins` gets rank 0's, and may be NULL. With no `folder` nothing is written. */
int64_t job_run(const struct job *job, const char *folder, int64_t *step_begins);
