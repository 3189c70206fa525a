/* Cuts a sample of beats into passes at one candidate for the marker, and tells how the other tokens fall into them.
 * The *core* is the tokens that most passes have. */
#pragma once

#include "lib/analysis/steps/marker.h"

#define CT_LEAST_PASSES 3
#define CT_LEAST_BURSTS 5       /* to tell how something is scheduled */
#define CT_CORE_SHARE (2.0 / 3) /* of the passes */
#define CT_ROUND_NUMBER 5
#define CT_LONGEST_FIXED_LOOP 64
#define CT_NO_WORK_NS 100000

struct ct_candidate {
    enum ct_marker_form form;
    uint16_t token, other;
    uint32_t count, first; /* `first` is its first place in the sample */
};

/* How one token falls into the passes. Pass 0 is what comes before the first. A *burst* is a run of passes with it. */
struct ct_token_tally {
    uint32_t beats, passes, last_pass;
    uint32_t bursts, first_burst, last_burst;
    /* Of the distances between bursts: */
    uint32_t distance, repeats, divisor;
    double squares;
};

struct ct_passes {
    const struct ct_beats *beats;
    const struct ct_beat *sample;
    size_t token_count;

    /* These describe the newest cut. */
    struct ct_token_tally *tallies;
    uint32_t *firings; /* places in the sample, with room for all */
    size_t firing_count;
};

struct ct_passes ct_passes_open(const struct ct_beats *beats, const struct ct_beat *sample);
void ct_passes_close(struct ct_passes *trial);
void ct_token_tally_add(struct ct_token_tally *tally, uint32_t pass);
void ct_passes_cut(struct ct_passes *trial, const struct ct_candidate *candidate);
bool ct_passes_is_core(const struct ct_passes *trial, size_t token);
bool ct_passes_recurs(const struct ct_passes *trial, size_t token);
bool ct_token_tally_is_regular(const struct ct_token_tally *tally);

/* The time outside of calls from the beginning of a pass to that of the next. */
double ct_passes_work_ns(const struct ct_passes *trial, size_t pass);

/* Thousands of messages in a row may take most of a step. They are still no steps if the work lies between the rows. */
bool ct_passes_are_back_to_back(const struct ct_passes *trial);

/* The share of the passes in which an optimizer ran; below 0 if there is no telling. */
double ct_passes_optimizer_share(const struct ct_passes *trial);
