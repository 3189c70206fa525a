/* One pass over a trace: reads all processes side by side, joins each send to its receive and the members of each
 * collective, and finds who waited for whom. The trace's team shares the work. pass.c tells how.
 *
 * What is matched with what does not depend on the team. Which thread or task is told of it does, and so does the
 * order, so handlers must add things up in a way that does not care. Only edges come in a fixed order. */
#pragma once

#include "lib/match/endpoint.h"
#include "lib/model/transfer.h"

/* Any of the functions may be NULL. Their arguments hold only during the call. */
struct ct_match_handlers {
    void *context;
    /* One for each thread of the team, which the next seven functions get in the place of `context`. If it is NULL, the
     * pass uses a single thread in each task. */
    void *const *parts;

    /* Every event, before any match that it completes. The events of one process come in order, on one thread at a
     * time. The answer becomes the `is_selected` of the event's endpoints and edges. Without this function, all are
     * selected. */
    bool (*event)(void *part, const struct ct_event *event);
    /* The same events again, several at a time. That is faster for a handler that has little to do with each. */
    void (*batch)(void *part, const struct ct_batch *batch);
    /* One endpoint is NULL for what is left unpaired. */
    void (*message)(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive);
    /* `members` follows comm->members, and none of them is NULL. */
    void (*collective)(void *part, const struct ct_comm *comm, const struct ct_endpoint *const *members);
    /* Instead of those two, for an endpoint whose partners were dropped or cannot be told. That is no fault of the job.
     */
    void (*orphan)(void *part, const struct ct_endpoint *endpoint);
    /* Samples come here and not to `event`, but in order with the events of their process. */
    void (*sample)(void *part, const struct ct_event *event);

    /* Those that a process tells of come in order, like its events. */
    ct_transfer_fn *transfer;

    /* In the leading task, on one thread at a time while others run the functions above: the edges in order of their
     * end. Of a call that waited for several partners, only the longest wait is given. */
    void (*edge)(void *context, const struct ct_edge *edge);
    /* From time to time and at the end, in every task, while no other handler runs. */
    void (*pause)(void *context);
};

struct ct_match_options {
    const char *phase; /* for reports of progress */
    /* Keep every edge to the end. See the result of ct_trace_match. */
    bool holds_edges;
    /* Give the collectives of each communicator to one thread at a time, in one task. That spreads the work less well.
     */
    bool by_communicator;

    /* For a pass before the clocks are fitted, which adds no warnings about the pairing. */
    bool is_unaligned;
    const int64_t *host_offsets; /* or NULL: roughly what to add to each host's times, to read the hosts in step */
    uint64_t event_limit;        /* if not 0, each process is read only until so many of its events are selected */
};

/* Memory grows with the operations that are open at once, and with the edges that an open one could still precede. But
 * some stay open for the whole run, as when a rank idles in a barrier. So once very many edges are held, the pass bets
 * that the oldest open operations lead to no earlier edge. It returns false if it lost that bet, and then the edges
 * were not in order: start afresh with `holds_edges`. */
bool ct_trace_match(struct ct_trace *trace, const struct ct_match_options *options,
                    const struct ct_match_handlers *handlers);
