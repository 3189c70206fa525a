/* Charges each wait to the rank that caused it, looking past a partner that was late because it had been kept waiting.
 */
#pragma once

#include "lib/analysis/waits/waits.h"

struct ct_charge {
    int64_t call_ns; /* the waiting that is new on its thread or stream */
    int64_t ns;      /* and of that, what is new on its rank: a rank that waits in two places at once waits once */
    /* So much of `ns` the partner only passed on from the process `origin`. The rest is its own doing. */
    int64_t inherited_ns;
    uint32_t origin;
};

struct ct_blame {
    struct ct_blamed_process *processes;
    size_t intervals_limit;
};

void ct_blame_open(size_t process_count, struct ct_blame *blame);

/* Give it all waits, in order of their `end`. */
struct ct_charge ct_blame_charge(struct ct_blame *blame, const struct ct_wait *wait);
void ct_blame_close(struct ct_blame *blame);
