/* Collects steps as their beginnings are found, in bounded memory. */
#pragma once

#include "lib/analysis/steps/steps.h"
#include "lib/base/histogram.h"

/* The lengths of so many first steps are kept, to tell the warm-up. */
#define CT_EARLY_STEPS 40

struct ct_cutter {
    struct ct_steps steps;

    const struct ct_step_choice *choice;
    struct ct_histogram lengths;
    double early[CT_EARLY_STEPS];
    int64_t begin;   /* of the open step; INT64_MIN before the first */
    uint64_t stride; /* steps in a full row */
};

struct ct_cutter ct_cutter_open(const struct ct_step_choice *choice);

/* Ends the open step, if any, and begins the next. */
void ct_cutter_cut(struct ct_cutter *cutter, int64_t time);

/* Moves the last cut to a later time. */
void ct_cutter_postpone(struct ct_cutter *cutter, int64_t time);

/* After the last cut: takes back the last steps, as far as they had not ended before this time. */
void ct_cutter_trim(struct ct_cutter *cutter, int64_t time);

/* After the last cut: moves the end of each step to that of the last GPU work that the process launched in it. */
void ct_cutter_follow_gpu(struct ct_cutter *cutter, struct ct_trace *trace, const struct ct_process *process);

/* Gives the steps up to the last cut, and frees the rest. */
struct ct_steps ct_cutter_close(struct ct_cutter *cutter);
