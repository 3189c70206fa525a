/* How long a link took over some bytes once nothing else held it up, and how long the like takes on other links. */
#pragma once

#include "lib/analysis/links/ends.h"

struct ct_timing {
    uint64_t likeness; /* equal for those that can be compared */
    uint32_t from, to; /* processes; for a collective, its communicator twice */
    enum ct_link_method method;
    bool is_at_sender;    /* of a message: this is the wait of its sender, and not of its receiver */
    bool is_shared;       /* that wait was for other messages too, and any of them may have taken the time */
    bool is_too_short;    /* some of the bytes may have moved before, so it is no measure for others */
    bool outlasts_sender; /* the receiver's wait clearly ended after the sender's */
    bool is_within_host, needs_cores;
    float leeway; /* healthy ones of its kind differ by this factor more than most links do */

    int64_t begin, end;
    double ns, error_ns;
    double bytes; /* its own */
    double load;  /* with those that went the same way at the same time, and CT_LINK_FIXED_BYTES */
    double weight;
    const struct ct_region *function;
    uint64_t site;
    uint32_t process; /* that has the site */

    /* ct_timings_compare sets these, or leaves them 0: what other links took, and all links at their best time. */
    double expected_ns, best_ns;
};

/* Adds a timing for each group of a settled sample that allows one. `timings` is an stb_ds array. */
void ct_timings_add(const struct ct_trace_info *info, const struct ct_ends *ends, enum ct_link_method method,
                    struct ct_timing **timings);

void ct_timings_compare(struct ct_timing *timings);
