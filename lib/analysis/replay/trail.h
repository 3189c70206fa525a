/* What the pass leaves behind for the replay: the acts of each process, and what they needed of other processes.
 *
 * A process's threads count as one lane, because the journal does not tell when one of them waits for another. Each
 * stream is a lane of its own. */
#pragma once

#include "lib/analysis/analyzer.h"
#include "lib/analysis/replay/stretches.h"
#include "lib/base/memory.h"

#define CT_HOST_LANE 0 /* the other lanes have the index of their location */

enum ct_act_kind {
    CT_ACT_TRANSFER, /* a call or kernel that communicates */
    CT_ACT_WORK,     /* file I/O on the host; on a stream, the work that was launched between the same two calls */
    CT_ACT_SYNC,     /* a call that waits for whatever GPU work came before */
    CT_ACT_MAY_SYNC, /* a call that sometimes does, such as a copy */
    CT_ACT_FIXED,    /* set-up */
};

struct ct_act {
    int64_t begin, end;
    int64_t work_ns; /* on the host, that which came before the call; on a stream, that of its kernels */
    /* On a stream: when its first and last kernels were launched, and how long it stood idle for want of launches. */
    int64_t launched, last_launched, starved_ns;
    /* Hashes. The first is equal for like calls, or like first kernels. The second is equal for work between like
     * calls, or with like last kernels. */
    uint32_t likeness, work_likeness;
    float bytes;
    uint16_t lane;
    uint8_t kind;     /* enum ct_act_kind */
    bool is_long : 1; /* it is kept even outside the stretches */
    bool goes_on : 1; /* it is more of the same work as the act before it */
    bool launch_is_known : 1;
};

/* The act of `waiter` that was under way at `end` could not have ended before `partner` reached `arrival`.
 *
 * Members of a collective have one each, in which they are their own partner. Those that await the others need every
 * arrival with the same `meeting`. */
struct ct_need_record {
    int64_t end, arrival;
    int64_t kept_by; /* the time that must be in a stretch, unless it is long */
    uint64_t meeting;
    struct ct_location_id waiter, partner;
    bool is_long, awaits, is_send;
    bool is_loop;   /* the waiter made calls over and over, from `kept_by` on, until the partner had come */
    bool is_polled; /* those calls were polls, between which it may have worked */
    bool is_guess;  /* it holds only if the partner came back to MPI just before `end`, and that is the arrival */
};

/* These are exact, however little is kept. */
struct ct_trail_totals {
    struct ct_window active; /* from the end of its start-up to its last act; `end` is INT64_MIN if it had none */
    int64_t host_end;
    int64_t work_ns, missing_ns; /* of the host: between its acts, and where records are missing */
    uint64_t devices;            /* a bit for each that computed */
    uint64_t timed, untimed;     /* communication on streams */
};

struct ct_trail_process {
    struct ct_trail_totals totals;
    struct ct_act *acts; /* an stb_ds array, in order within each lane */

    /* The rest is for reading events. */
    const struct ct_region *last_function; /* NULL before the first call */
    uint64_t last_site;
    int64_t last_end, polling_since, polled_until;
    bool is_polling, has_finalized;
    struct ct_trail_gpu *gpu;
} __attribute__((aligned(CT_CACHE_LINE)));

struct ct_trail {
    struct ct_scope *scope;
    struct ct_stretches *stretches;     /* the whole's */
    struct ct_trail_process *processes; /* the whole's */
    struct ct_need_record *needs;       /* an stb_ds array */

    struct ct_tally *tally; /* since the last pause */
    uint32_t *name_hashes;  /* by the index of the region */
    struct ct_trail *whole;
    struct ct_trail **members;  /* of the whole: itself, and during the pass its parts */
    size_t new_acts, old_needs; /* since the last thinning, and after it */
};

extern const struct ct_analyzer ct_trail_analyzer;

/* For the whole. Kinds of waiting that are not those of a message or a collective reach the replay as edges. */
void ct_trail_add_edge(struct ct_trail *trail, const struct ct_edge *edge);
