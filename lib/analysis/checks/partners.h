/* Checks that each message and collective has its partners, and that they agree. */
#pragma once

#include "lib/analysis/checks/notes.h"

struct ct_match_counts {
    uint64_t messages, unpaired_sends, unpaired_receives, collectives, incomplete_collectives;
};

void ct_check_message(struct ct_notes *notes, const struct ct_endpoint *send, const struct ct_endpoint *receive,
                      struct ct_match_counts *counts);

/* Tells whether all members came, and agree. */
bool ct_check_collective(struct ct_notes *notes, const struct ct_comm *comm, const struct ct_endpoint *const *members,
                         struct ct_match_counts *counts);
