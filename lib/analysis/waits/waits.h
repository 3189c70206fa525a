/* Finds waiting: the part of a call or kernel that passed before the partner it needed had begun. */
#pragma once

#include "lib/analysis/profile/profile.h"
#include "lib/match/match.h"

enum ct_wait_kind {
    CT_WAIT_LATE_SENDER,
    CT_WAIT_LATE_RECEIVER,
    CT_WAIT_COLLECTIVE,
    CT_WAIT_KIND_COUNT,
};

/* One operation's claim. A call that ends several operations makes several, all with its `begin`. */
struct ct_wait {
    int64_t begin, end;
    int64_t call_begin; /* `begin`, but for a run of polls, of which only the time in the library is waiting */
    const struct ct_location *location;
    const struct ct_location *partner; /* which arrived at `end` */
    enum ct_wait_kind kind;
    struct ct_place place;
};

typedef void ct_wait_fn(void *context, const struct ct_wait *wait);

/* Set `found` and `context`, and zero the rest. */
struct ct_wait_finder {
    ct_wait_fn *found;
    void *context;
    struct ct_watching_process *processes;
    size_t watch_count;
};

/* Must be shown every event, to learn of the probes and polls in which a program waits before the call that receives.
 */
void ct_waits_read(struct ct_wait_finder *finder, const struct ct_event *event);
void ct_waits_read_message(struct ct_wait_finder *finder, const struct ct_endpoint *send,
                           const struct ct_endpoint *receive);
void ct_waits_read_collective(struct ct_wait_finder *finder, const struct ct_comm *comm,
                              const struct ct_endpoint *members);
void ct_waits_close(struct ct_wait_finder *finder);

const char *ct_wait_kind_name(enum ct_wait_kind kind);
