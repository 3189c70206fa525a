/* Chooses, from a sample of beats, the one with which each pass of the main loop begins. marker.c tells how. */
#pragma once

#include "lib/analysis/steps/beats.h"

#define CT_MOST_LEAD 1024

enum ct_marker_form {
    CT_MARKER_ANY,       /* every beat with the token */
    CT_MARKER_AFTER,     /* those that follow a beat with `other` */
    CT_MARKER_NOT_AFTER, /* those that do not */
};

/* How a token belongs to the main loop. */
enum ct_belonging {
    CT_BELONGS_OUTSIDE, /* to what comes before or after the steps */
    CT_BELONGS_AT_TIMES,
    CT_BELONGS_ALWAYS,
};

struct ct_marker {
    enum ct_marker_form form;
    uint16_t token, other;
    /* If not 0, a beat begins a step only after so much work since the last that fitted the rest. */
    float least_work_ns;
    uint32_t lead; /* a step begins so many beats before the one that fits; less than CT_MOST_LEAD */
    /* If `lag` is not 0, a step begins so many beats after one that fits, and the first at `start` in the sample. */
    uint32_t lag, start;
    uint8_t belongings[CT_MOST_TOKENS]; /* by token: enum ct_belonging */
};

CT_INLINE bool ct_marker_fits(enum ct_marker_form form, uint16_t token, uint16_t other, const struct ct_beat *beat,
                              uint16_t previous)
{
    return (beat->token == token || beat->sized_token == token) &&
           (form == CT_MARKER_ANY || (previous == other) == (form == CT_MARKER_AFTER));
}

/* `sample` is an stb_ds array of what `beats` gave. Returns false if it shows no main loop. */
bool ct_marker_choose(const struct ct_beats *beats, const struct ct_beat *sample, struct ct_marker *marker);

/* Makes every beat with this token begin a step. */
void ct_marker_impose(const struct ct_beats *beats, const struct ct_beat *sample, uint16_t token,
                      struct ct_marker *marker);
