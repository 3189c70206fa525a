/* Remembers the probes and polls in which a process waits for an operation, until the call that ends it. */
#pragma once

#include "lib/match/endpoint.h"

#define CT_LEAST_ABSENCE_NS 1000000

/* Starts zeroed. */
struct ct_watches {
    struct ct_map by_operation;
    struct ct_watch *probe; /* or NULL. It watched for the next receive on its thread */
    bool has_just_probed;
    int64_t last_in_mpi;      /* the latest end of an MPI call */
    struct ct_window absence; /* the last long time without one */
};

void ct_watches_read_slowly(struct ct_watches *watches, const struct ct_event *call, bool is_selected);

/* Must be shown every call, before the call's endpoints are made. */
CT_INLINE void ct_watches_read(struct ct_watches *watches, const struct ct_event *call, bool is_selected)
{
    if (call->region->library == CT_LIBRARY_MPI) {
        if (CT_UNLIKELY(call->begin - watches->last_in_mpi >= CT_LEAST_ABSENCE_NS))
            watches->absence = (struct ct_window){watches->last_in_mpi, call->begin};
        watches->last_in_mpi = call->end;
    }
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

/* Adds the process's last absence to the watch of a message that it had posted before. */
void ct_watches_add_absence(const struct ct_watches *watches, struct ct_endpoint *endpoint);

void ct_watches_free(struct ct_watches *watches);
