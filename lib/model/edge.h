/* An edge is a stretch of time in which one thread or stream waited for another. Blame and the critical path are worked
 * out from edges alone. */
#pragma once

#include "lib/model/event.h"

enum ct_edge_kind {
    CT_EDGE_LATE_SENDER,
    CT_EDGE_LATE_RECEIVER,
    CT_EDGE_COLLECTIVE,
    /* The kinds above are waits of the program. Those below have no partner. */
    CT_WAIT_KIND_COUNT,
    CT_EDGE_STALL = CT_WAIT_KIND_COUNT, /* the thread waited for commtrace */
    CT_EDGE_START,                      /* at `end`, it left the call with which all ranks start together */
};

/* A location by its numbers, which are the same in every task. */
struct ct_location_id {
    uint32_t process, location;
};

CT_INLINE struct ct_location_id ct_location_id(const struct ct_location *location)
{
    return (struct ct_location_id){location->process->index, location->index};
}

/* What some time or traffic is booked under. */
struct ct_place {
    const struct ct_region *function; /* or a kernel or copy */
    const struct ct_region *range;    /* or NULL */
    const struct ct_comm *comm;       /* or NULL */
    uint64_t site;
    uint64_t bytes;
    uint32_t process;
    bool has_size;
};

struct ct_edge {
    int64_t begin, end; /* the partner arrived at `end` */
    int64_t call_begin; /* `begin`, but for a run of polls, of which only the time in the library is waiting */
    struct ct_location_id waiter, partner;
    enum ct_edge_kind kind;
    bool is_selected; /* what the handler of events answered for the waiting call */
    struct ct_place place;
};
