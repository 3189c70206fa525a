/* Remembers the probes and polls in which a process waits for an operation, until the call that ends it. */
#pragma once

#include "lib/match/endpoint.h"

/* Starts zeroed. */
struct ct_watches {
    struct ct_map by_operation;
    struct ct_watch *probe; /* or NULL. It watched for the next receive on its thread */
    uint64_t probe_call;
};

void ct_watches_read_slowly(struct ct_watches *watches, const struct ct_event *call, bool is_selected);

/* Must be shown every call, before the call's endpoints are made. */
CT_INLINE void ct_watches_read(struct ct_watches *watches, const struct ct_event *call, bool is_selected)
{
    bool may_watch = watches->probe != NULL || call->region->op == CT_OP_PROBE || call->region->op == CT_OP_MATCH;
    for (uint32_t i = 0; i < call->operation_count; i++)
        may_watch |= call->operations[i].phase == CT_PHASE_AWAIT;
    if (CT_UNLIKELY(may_watch))
        ct_watches_read_slowly(watches, call, is_selected);
}

/* The watch of an operation that has ended, which the caller must free; or NULL. */
CT_INLINE struct ct_watch *ct_watches_take(struct ct_watches *watches, uint64_t operation)
{
    return ct_map_take(&watches->by_operation, (struct ct_key){.low = operation});
}

void ct_watches_free(struct ct_watches *watches);
