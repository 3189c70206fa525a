/* Decides which of the figures deserve the user's attention, and in which order. */
#pragma once

#include "lib/analysis/checks/suspicious.h"
#include "lib/analysis/finding.h"

/* The details of a CT_FINDING_SUSPICIOUS. */
struct ct_suspicion_sum {
    const struct ct_suspicious_row *first; /* the commonest of its kind */
    size_t site_count;
    uint64_t count; /* at all sites */
};

struct ct_analysis;

/* Completes the findings of an analysis whose analyzers have finished: faults in the program first, then the rest by
 * gain, then advice. */
void ct_findings_judge(struct ct_analysis *analysis);
void ct_findings_free(struct ct_analysis *analysis);
