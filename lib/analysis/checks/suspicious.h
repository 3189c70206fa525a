/* Uses of MPI, NCCL and NVSHMEM that are wrong, or almost certainly slow. suspicions.def lists them. */
#pragma once

#include "lib/analysis/checks/calls.h"
#include "lib/analysis/checks/partners.h"
#include "lib/analysis/checks/specimens.h"

struct ct_suspicious {
    struct ct_notes notes;
    struct ct_match_counts counts;

    struct ct_specimens specimens;
    struct ct_checked_process *processes;
    bool is_whole;
};

extern const struct ct_analyzer ct_suspicious_analyzer;

/* Takes the place of the analyzer's `finish`. All tasks call it once the leader has their results, since it may need
 * another pass. */
void ct_suspicious_conclude(struct ct_suspicious *whole);
