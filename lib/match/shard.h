/* A shard of the matcher. It pairs the messages to some of the processes, and joins some of the collectives. Shards
 * share nothing that changes while they work, so any thread may run any one of them. */
#pragma once

#include "lib/base/memory.h"
#include "lib/match/match.h"
#include "lib/model/dropped.h"

/* What the matcher knows of a process. */
struct ct_match_process {
    /* It has been read to the end of a journal that lacks something. Whatever still waits for it waits in vain. Those
     * that wait for a whole journal are kept to the end of the pass, when all is known that could excuse them. */
    bool is_gone;
    bool has_threads; /* so the order of its calls need not be the order in which the library saw them */
    _Atomic uint64_t doubtful, refused; /* for warnings */

    /* Only the shard that has its receives uses these. */
    size_t wildcards;  /* open receives whose sender or tag is not known yet */
    bool took_unknown; /* it freed a receive that may have taken any message */
};

/* What all shards of a task see. */
struct ct_matcher {
    struct ct_trace *trace;
    const struct ct_match_handlers *handlers;
    struct ct_match_process *processes;
    uint32_t *gone_members; /* by communicator */
    bool has_absent;        /* some process is gone, or some member of a communicator has no journal */
    bool gave_up;           /* so whatever is paired from now on may be wrong */
};

/* The thread that runs a shard, and where its results go. */
struct ct_match_thread {
    void *part;
    struct ct_edge *edges;              /* an stb_ds array */
    const struct ct_endpoint **members; /* scratch */
};

/* The endpoints that came to a shard in one round and are still there. None of them begins before `time`. */
struct ct_cohort {
    int64_t time;
    size_t count;
};

/* An endpoint that waits for its end, or for its partners. */
struct ct_pending {
    struct ct_pending *next, *previous;
    void *home;                 /* its channel or instance; NULL if it can have no partner */
    struct ct_channel *blocked; /* of a wildcard receive: a list of the channels that wait for it */
    struct ct_cohort *cohort;
    bool is_wildcard;
    struct ct_endpoint endpoint;
};

/* Set `matcher`, and zero the rest. */
struct ct_shard {
    const struct ct_matcher *matcher;
    struct ct_match_thread *thread;
    struct ct_map open; /* the pending endpoints that are not final, by process and id */
    struct ct_map channels, surpluses, instances;
    struct ct_slabs pending_slabs, channel_slabs, instance_slabs;
    struct ct_pending models[2]; /* of frozen sends and receives */
    struct ct_cohort **cohorts;  /* an stb_ds array; the last is that of this round */
    size_t waiting;
    bool is_flushing;
    bool has_doubt; /* it has met doubtful endpoints, which may never find a partner */
} __attribute__((aligned(CT_CACHE_LINE)));

CT_INLINE struct ct_match_process *ct_shard_process(const struct ct_shard *shard, const struct ct_pending *pending)
{
    return &shard->matcher->processes[pending->endpoint.id.process];
}

CT_INLINE struct ct_pending *ct_shard_keep(struct ct_shard *shard, const struct ct_endpoint *endpoint)
{
    struct ct_cohort *cohort = arrlast(shard->cohorts);
    int64_t begin = CT_UNLIKELY(endpoint->watch != NULL) && endpoint->watch->begin < endpoint->begin
                        ? endpoint->watch->begin
                        : endpoint->begin;
    cohort->time = begin < cohort->time ? begin : cohort->time;
    cohort->count++;
    shard->waiting++;

    struct ct_pending *pending = ct_slabs_take(&shard->pending_slabs, sizeof *pending);
    pending->cohort = cohort;
    /* In two halves, since compilers copy a struct of this size with one slow instruction. They do the same wherever
     * they guess that code seldom runs, so callers mark their usual way as likely. */
    size_t half = sizeof *endpoint / 2;
    memcpy(mempcpy(&pending->endpoint, endpoint, half), (const char *)endpoint + half, sizeof *endpoint - half);
    return pending;
}

CT_INLINE void ct_shard_release(struct ct_shard *shard, struct ct_pending *pending)
{
    shard->waiting--;
    pending->cohort->count--;
    if (CT_UNLIKELY(pending->endpoint.watch != NULL))
        free(pending->endpoint.watch);
    ct_slabs_give(&shard->pending_slabs, pending);
}

CT_INLINE void ct_shard_orphan(const struct ct_shard *shard, const struct ct_endpoint *endpoint)
{
    struct ct_trace *trace = shard->matcher->trace;
    if (trace->has_skipped) {
        trace->orphans_balance += ct_balance_of(trace, &endpoint->operation);
        if (!endpoint->ended && endpoint->operation.phase != CT_PHASE_RELEASE &&
            endpoint->operation.phase != CT_PHASE_CANCEL)
            trace->has_open_orphan = true;
        if (endpoint->is_selected)
            trace->has_selected_orphan = true;
    }
    if (shard->matcher->handlers->orphan != NULL)
        shard->matcher->handlers->orphan(shard->thread->part, endpoint);
}

CT_INLINE bool ct_is_message(const struct ct_operation *operation)
{
    return operation->op == CT_OP_SEND || operation->op == CT_OP_RECV;
}

/* In a round, a thread calls `begin`, then `take` for each box of endpoints, and then `end`. That returns the earliest
 * time at which any endpoint that still waits could have begun to wait, or INT64_MAX. */
void ct_shard_begin(struct ct_shard *shard, struct ct_match_thread *thread);
void ct_shard_take(struct ct_shard *shard, const struct ct_endpoint *endpoints, size_t count);
int64_t ct_shard_end(struct ct_shard *shard);

/* Between `begin` and `end`: delivers all that waits, as it is. */
void ct_shard_flush(struct ct_shard *shard);
void ct_shard_free(struct ct_shard *shard);
