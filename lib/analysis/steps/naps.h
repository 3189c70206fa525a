/* A rank that waits for a message may sleep between its polls, or it may work. The calls look alike, so both count as
 * work at first. Once the samples show that the ranks were asleep for that long, it becomes waiting. */
#pragma once

#include "lib/model/edge.h"

/* All NULL unless some rank has polled with pauses. */
struct ct_naps {
    int64_t *process_ns; /* by process. After ct_naps_settle() it is NULL unless they were naps */

    struct ct_ledger_waits *waits; /* as in the ledger */
    int64_t *slot_ns;
    int64_t *noted_until; /* by process */
};

struct ct_ledger;

/* For an edge whose call began before its waiting did. */
void ct_naps_note(struct ct_ledger *ledger, const struct ct_edge *edge);

/* After the last edge. */
void ct_naps_settle(struct ct_ledger *ledger);
void ct_naps_free(struct ct_naps *naps);
