/* The totals of a checkpoint: those of the one before, plus what the records since then add, less what the carried
 * records will add again. Both of those are read to their end by the resolver, so whatever is half done there cancels
 * out. */
#pragma once

#include "lib/model/state.h"
#include "lib/resolve/ledger.h"
#include "lib/summary/packer.h"

/* Starts as all zeros but for `trace`, which has one process. */
struct ct_totals {
    struct ct_trace *trace;
    int sign; /* of the reading that goes on */
    struct ct_map amounts, series, notes;
    uint64_t balance;
    struct ct_operation *carried_operations; /* an stb_ds array of those that have a number */
    uint8_t *uses;                           /* an stb_ds array by communicator, for retire.c */
    bool is_inexact;
};

/* Takes in the totals of the checkpoint at which the journal was opened. */
void ct_totals_load(struct ct_totals *totals);

void ct_totals_add_event(struct ct_totals *totals, struct ct_ledger *ledger, const struct ct_event *event);
void ct_totals_add_pause(struct ct_totals *totals, const struct ct_region *function, uint64_t site, uint32_t sign,
                         int64_t length);
void ct_totals_add_mark(struct ct_totals *totals, uint32_t kind, uint64_t object, uint64_t count);
void ct_totals_add_missing(struct ct_totals *totals, uint32_t libraries);

/* Adds what the two readings have entered in series, and packs everything. */
void ct_totals_pack(struct ct_totals *totals, const struct ct_ledger *all, const struct ct_ledger *carried,
                    struct ct_packer *packer);
void ct_totals_free(struct ct_totals *totals);

/* The ticks of a time, rounded up. A trace of one process has a clock with no bends. */
static inline uint64_t ct_summary_ticks(const struct ct_host_clock *clock, int64_t time)
{
    __int128 scaled = (__int128)(time - clock->time) * ((int64_t)1 << CT_RATE_BITS);
    return clock->ticks + (uint64_t)((scaled + clock->rate - 1) / clock->rate);
}
