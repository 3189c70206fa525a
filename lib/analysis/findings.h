/* Decides which of the figures deserve the user's attention. */
#pragma once

#include "lib/analysis/checks/suspicious.h"
#include "lib/analysis/profile/work.h"
#include "lib/analysis/waits/ranks.h"

enum ct_finding_kind {
    CT_FINDING_STRAGGLER,
    CT_FINDING_EXPOSED_COMMUNICATION,
    CT_FINDING_SUSPICIOUS,
};

struct ct_finding {
    enum ct_finding_kind kind;
    int64_t ns;                                /* what it costs, summed over ranks */
    const struct ct_rank_row *rank;            /* the straggler, or the rank that hides the least */
    const struct ct_wait_row *wait;            /* where a straggler is waited for the most */
    const struct ct_region *range;             /* or NULL: where a straggler works longer than the others */
    int64_t range_ns;                          /* and by how much */
    const struct ct_suspicious_row *suspicion; /* the commonest of its kind */
    size_t site_count;                         /* of that kind */
    uint64_t count;                            /* of that kind, at all sites */
};

/* Returns an stb_ds array: faults in the program first, then the rest by cost, then advice. Its arguments must be
 * finished. */
struct ct_finding *ct_findings_judge(const struct ct_ranks *ranks, const struct ct_work *work,
                                     const struct ct_suspicious *suspicious);
