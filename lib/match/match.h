/* Reads all processes side by side, and joins each send to its receive and the members of each collective. */
#pragma once

#include "lib/model/event.h"

/* One rank's part in a message or collective. For stream operations the times are those of the GPU event. */
struct ct_endpoint {
    const struct ct_location *location; /* where it ended, else where it began; NULL for a member that never came */
    struct ct_operation operation;      /* its last phase */
    int64_t begin;                      /* when it could first proceed: begin of the posting call, or of the kernel */
    int64_t wait_begin, end;            /* the call or kernel in which it ended; both are `begin` if none did */
    const struct ct_region *wait_region;
    const struct ct_region *range; /* innermost NVTX range there, or NULL */
    uint64_t wait_id;              /* the id of that call, or of the kernel's cause: one wait may end several */
    uint64_t wait_site;            /* the site of that call or cause */
    uint32_t flags;                /* enum ct_event_flag of that event */
    bool ended;
};

/* Any of them may be NULL. Their arguments hold only during the call. */
struct ct_match_handlers {
    void *context;
    /* Every event, before any match that it completes; roughly in order of time across processes. */
    void (*event)(void *context, const struct ct_event *event);
    /* One endpoint is NULL for what is left unpaired at the end. */
    void (*message)(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive);
    /* `members` follows comm->members. Called when all that have a journal have ended it, or else at the end.
     * One with a doubtful member is left out, and reported as a warning, if its members cannot belong together. */
    void (*collective)(void *context, const struct ct_comm *comm, const struct ct_endpoint *members);
    /* Instead of those two, for an endpoint whose partners COMMTRACE_KEEP dropped or made unknowable. It is no fault.
     * Only the endpoint's begin need be there. */
    void (*orphan)(void *context, const struct ct_endpoint *endpoint);
};

/* Memory grows only with the operations that are open at once. */
void ct_trace_match(struct ct_trace *trace, const char *phase, const struct ct_match_handlers *handlers);
