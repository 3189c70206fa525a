/* Charges each wait to the rank that first caused it. */
#pragma once

#include "lib/analysis/analyzer.h"

struct ct_blame {
    struct ct_blamed_process *processes;
    size_t history_limit, interval_limit; /* for each process; they fall as processes become many */
    int64_t uncertain_ns; /* waiting that may be counted twice, since it overlaps waits that were forgotten */
};

void ct_blame_open(size_t process_count, struct ct_blame *blame);

/* Give it all waits and stalls, in order of their `end`. */
struct ct_charge ct_blame_charge(struct ct_blame *blame, const struct ct_edge *edge);
void ct_blame_close(struct ct_blame *blame);
