/* Finds what must have happened on one host before something on another. */
#pragma once

#include "lib/clock/bounds.h"
#include "lib/model/trace.h"

/* What the operations from one host to another show. In each point, `x` is a time on whichever of the two hosts comes
 * first in the trace, and `y` is by how much the arrival seems later than the departure. Times are by the present
 * clocks. */
struct ct_order {
    uint32_t from, to, piece;
    struct ct_hull hull;
};

struct ct_order_search {
    bool with_doubtful;          /* doubtful operations count too */
    const int64_t *host_offsets; /* these two are those of struct ct_match_options */
    uint64_t event_limit;
    /* If not 0, time is cut into so many pieces of this length, and each keeps only its lowest point. */
    size_t piece_count;
    int64_t piece_length;
};

/* Makes a pass with all tasks, and gives each the same stb_ds array, in order of hosts. */
struct ct_order *ct_trace_find_orders(struct ct_trace *trace, const struct ct_order_search *search);
void ct_orders_free(struct ct_order *orders);
