/* What the parts of the matcher share. */
#pragma once

#include "lib/trace/dropped.h"
#include "lib/trace/match.h"
#include "lib/trace/memory.h"
#include "lib/trace/state.h"

/* Sides that may wait at once, before they are given up: a fixed number, and more for each process. */
#define CT_MAX_WAITING (1 << 20)
#define CT_MAX_WAITING_PER_PROCESS 8192

struct ct_gathering;

struct ct_match_process {
    struct ct_cursor *cursor; /* NULL once it has been read */
    struct ct_table posted;   /* sends and receives that have not ended, by id */
    size_t wildcards;         /* receives among them whose sender or tag is open */
    size_t waiting;           /* its sides that wait for others */
    int64_t gap_end;          /* of its latest gap */
    bool has_threads;         /* so the order of its calls need not be the order in which the library saw them */
    bool took_unknown;        /* it freed a receive that may have taken any message */
    uint64_t doubtful, refused;
};

struct ct_match_comm {
    uint32_t reading; /* members that can still come */
    struct ct_gathering *oldest, *newest;
};

struct ct_matcher {
    struct ct_trace *trace;
    struct ct_match_handlers handlers;
    struct ct_match_process *processes;
    struct ct_match_comm *comms;
    struct ct_table channels, gatherings;
    struct ct_table surpluses; /* of the channels that have one */
    struct ct_pool side_pool, channel_pool;
    size_t kept_channels; /* up to this many, empty ones stay */
    uint64_t order;
    size_t waiting;
    bool has_doubt;   /* it holds doubtful sides, which may never find a partner */
    bool lost_rounds; /* it met prepared operations whose earlier starts were dropped */
    bool gave_up;     /* so whatever is paired from now on may be wrong */
};

/* Like ct_trace_match, for clocks that may be hours apart. Reads whoever has least waiting, and reports no problems. */
void ct_trace_match_unaligned(struct ct_trace *trace, const char *phase, const struct ct_match_handlers *handlers);

/* The side of an operation that begins in this event. */
CT_INLINE void ct_side_begin(const struct ct_event *event, const struct ct_operation *operation, struct ct_side *side)
{
    bool is_gpu = event->kind == CT_EVENT_GPU;
    bool ended = operation->phase == CT_PHASE_WHOLE && !(event->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED));
    side->location = event->location;
    side->operation = *operation;
    side->operation.blas = NULL;
    side->begin = side->wait_begin = event->begin;
    side->end = ended ? event->end : event->begin;
    side->wait_region = event->region;
    side->range = is_gpu ? event->cause.range : event->range;
    side->wait_id = is_gpu ? event->cause.call : event->id;
    side->wait_site = is_gpu ? event->cause.site : event->site;
    side->flags = event->flags;
    side->ended = ended;
}

/* Adds the COMPLETE, CANCEL or RELEASE. */
CT_INLINE void ct_side_end(const struct ct_event *event, const struct ct_operation *operation, struct ct_side *side)
{
    side->operation.phase = operation->phase;
    if (operation->phase != CT_PHASE_COMPLETE)
        return;
    side->operation.peer = operation->peer;
    side->operation.tag = operation->tag;
    side->operation.bytes = operation->bytes;
    side->location = event->location;
    side->wait_begin = event->begin;
    side->end = event->end;
    side->wait_region = event->region;
    side->range = event->range;
    side->wait_id = event->id;
    side->wait_site = event->site;
    side->flags = event->flags;
    side->ended = true;
}

/* Whether `end` on the first location is before `begin` on the second, by clocks that can be compared. */
bool ct_time_precedes(const struct ct_location *first, int64_t end, const struct ct_location *second, int64_t begin);

CT_INLINE bool ct_side_precedes(const struct ct_side *first, const struct ct_side *second)
{
    return first->ended && first->end < second->begin && !((first->flags | second->flags) & CT_EVENT_UNTIMED) &&
           ct_time_precedes(first->location, first->end, second->location, second->begin);
}

CT_INLINE void ct_matcher_orphan(const struct ct_matcher *matcher, const struct ct_side *side)
{
    if (matcher->handlers.orphan != NULL)
        matcher->handlers.orphan(matcher->handlers.context, side);
}

/* match_messages.c. `finish` follows a process's last event, and `flush` delivers all that waits as it is. */
void ct_messages_take(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event,
                      const struct ct_operation *operation);
void ct_messages_finish(struct ct_matcher *matcher, struct ct_match_process *process);
void ct_messages_flush(struct ct_matcher *matcher);

/* match_collectives.c, likewise. */
void ct_collectives_take(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event,
                         const struct ct_operation *operation);
void ct_collectives_finish(struct ct_matcher *matcher, const struct ct_source *source);
void ct_collectives_flush(struct ct_matcher *matcher);
