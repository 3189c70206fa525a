/* What the parts of the matcher share. */
#pragma once

#include "lib/base/memory.h"
#include "lib/match/match.h"
#include "lib/model/dropped.h"
#include "lib/model/state.h"

/* Endpoints that may wait at once, before they are given up: a fixed number, and more for each process. */
#define CT_MAX_WAITING (1 << 20)
#define CT_MAX_WAITING_PER_PROCESS 8192

struct ct_instance;

struct ct_match_process {
    struct ct_resolver *resolver; /* NULL once it has been read */
    struct ct_map posted;         /* sends and receives that have not ended, by id */
    size_t wildcards;             /* receives among them whose sender or tag is open */
    size_t waiting;               /* its endpoints that wait for others */
    int64_t gap_end;              /* of its latest gap */
    bool has_threads;             /* so the order of its calls need not be the order in which the library saw them */
    bool took_unknown;            /* it freed a receive that may have taken any message */
    uint64_t doubtful, refused;
};

struct ct_match_comm {
    uint32_t reading; /* members that can still come */
    struct ct_instance *oldest, *newest;
};

struct ct_matcher {
    struct ct_trace *trace;
    struct ct_match_handlers handlers;
    struct ct_match_process *processes;
    struct ct_match_comm *comms;
    struct ct_map channels, instances;
    struct ct_map surpluses; /* of the channels that have one */
    struct ct_slabs endpoint_pool, channel_pool;
    size_t kept_channels; /* up to this many, empty ones stay */
    uint64_t order;
    size_t waiting;
    bool has_doubt;   /* it holds doubtful endpoints, which may never find a partner */
    bool lost_rounds; /* it met prepared operations whose earlier starts were dropped */
    bool gave_up;     /* so whatever is paired from now on may be wrong */
};

/* Like ct_trace_match, for clocks that may be hours apart. Reads whoever has least waiting, and reports no warnings. */
void ct_trace_match_unaligned(struct ct_trace *trace, const char *phase, const struct ct_match_handlers *handlers);

/* The endpoint of an operation that begins in this event. */
CT_INLINE void ct_endpoint_begin(const struct ct_event *event, const struct ct_operation *operation,
                                 struct ct_endpoint *endpoint)
{
    bool is_gpu = event->kind == CT_EVENT_GPU;
    bool ended = operation->phase == CT_PHASE_WHOLE && !(event->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED));
    endpoint->location = event->location;
    endpoint->operation = *operation;
    endpoint->operation.blas = NULL;
    endpoint->begin = endpoint->wait_begin = event->begin;
    endpoint->end = ended ? event->end : event->begin;
    endpoint->wait_region = event->region;
    endpoint->range = is_gpu ? event->cause.range : event->range;
    endpoint->wait_id = is_gpu ? event->cause.call : event->id;
    endpoint->wait_site = is_gpu ? event->cause.site : event->site;
    endpoint->flags = event->flags;
    endpoint->ended = ended;
}

/* Adds the COMPLETE, CANCEL or RELEASE. */
CT_INLINE void ct_endpoint_end(const struct ct_event *event, const struct ct_operation *operation,
                               struct ct_endpoint *endpoint)
{
    endpoint->operation.phase = operation->phase;
    if (operation->phase != CT_PHASE_COMPLETE)
        return;
    endpoint->operation.peer = operation->peer;
    endpoint->operation.tag = operation->tag;
    endpoint->operation.bytes = operation->bytes;
    endpoint->location = event->location;
    endpoint->wait_begin = event->begin;
    endpoint->end = event->end;
    endpoint->wait_region = event->region;
    endpoint->range = event->range;
    endpoint->wait_id = event->id;
    endpoint->wait_site = event->site;
    endpoint->flags = event->flags;
    endpoint->ended = true;
}

/* Whether `end` on the first location is before `begin` on the second, by clocks that can be compared. */
bool ct_time_precedes(const struct ct_location *first, int64_t end, const struct ct_location *second, int64_t begin);

CT_INLINE bool ct_endpoint_precedes(const struct ct_endpoint *first, const struct ct_endpoint *second)
{
    return first->ended && first->end < second->begin && !((first->flags | second->flags) & CT_EVENT_UNTIMED) &&
           ct_time_precedes(first->location, first->end, second->location, second->begin);
}

CT_INLINE void ct_matcher_orphan(const struct ct_matcher *matcher, const struct ct_endpoint *endpoint)
{
    if (matcher->handlers.orphan != NULL)
        matcher->handlers.orphan(matcher->handlers.context, endpoint);
}

/* match_messages.c. `finish` follows a process's last event, and `flush` delivers all that waits as it is. */
void ct_messages_take(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event,
                      const struct ct_operation *operation);
void ct_messages_finish(struct ct_matcher *matcher, struct ct_match_process *process);
void ct_messages_flush(struct ct_matcher *matcher);

/* match_collectives.c, likewise. */
void ct_collectives_take(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event,
                         const struct ct_operation *operation);
void ct_collectives_finish(struct ct_matcher *matcher, const struct ct_recording *recording);
void ct_collectives_flush(struct ct_matcher *matcher);
