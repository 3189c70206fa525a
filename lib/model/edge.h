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
    CT_EDGE_START,                      /* it was in a call that starts a library up */
    CT_EDGE_SIGN,                       /* see lib/match/signs.h; only the matcher sees these */
};

/* What a late sender or receiver failed to do. */
enum ct_wait_reason {
    CT_REASON_ARRIVAL,     /* begin its own operation */
    CT_REASON_NO_PROGRESS, /* call MPI again, after it had begun */
    CT_REASON_LOCK,        /* give up a lock on a window */
    CT_REASON_EPOCH,       /* post a window, or complete its access to one */
    CT_REASON_VALUE,       /* write to the window that the waiter was looking at */
    CT_REASON_COUNT,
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
    /* The process that came last. Where several were about as late, they take turns in being the `partner`. */
    uint32_t last;
    uint8_t kind;     /* enum ct_edge_kind */
    uint8_t reason;   /* enum ct_wait_reason; of a sign, enum ct_sign */
    bool is_rival;    /* the matcher's own */
    bool is_selected; /* what the handler of events answered for the waiting call */
    struct ct_place place;
};
