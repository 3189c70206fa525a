/* One rank's part in a message or collective. */
#pragma once

#include "lib/base/window.h"
#include "lib/model/edge.h"
#include "lib/team/wire.h"

/* What a thread did about an operation before the call that ended it. */
struct ct_watch {
    struct ct_window absence; /* the last long time in which its process made no MPI call; or zeros */

    /* A probe or a run of polls. If there was none, `end` is `begin`. */
    int64_t begin, end, inside;
    const struct ct_location *location;
    const struct ct_region *function, *range;
    uint64_t site;
    bool is_selected;
};

/* For stream operations the times are those of the GPU event. */
struct ct_endpoint {
    const struct ct_location *location; /* where it ended, else where it began; NULL for a member that never came */
    struct ct_operation operation;      /* its last phase */
    int64_t begin;                      /* when it could first proceed: begin of the posting call, or of the kernel */
    int64_t wait_begin, end;            /* the call or kernel in which it ended; both are `begin` if none did */
    const struct ct_region *wait_region;
    const struct ct_region *range; /* innermost NVTX range there, or NULL */
    uint64_t wait_id;              /* the id of that call, or of the kernel's cause: one wait may end several */
    uint64_t wait_site;            /* the site of that call or cause */
    struct ct_watch *watch;        /* or NULL. The matcher frees it */
    struct ct_location_id id;      /* of `location` */
    uint32_t flags;                /* enum ct_event_flag of that event */
    /* How many operations that event ended, and their bytes. The number stops at 255. Both are 0 in a pass that asks
     * for no transfers. */
    float wait_bytes;
    uint8_t wait_count;
    bool ended;
    bool is_selected; /* what the handler of events answered for that event */

    /* These are the matcher's own. */
    bool is_final;  /* nothing more will be heard of it */
    bool is_update; /* it ends an endpoint that was sent to the matcher before */
    bool is_orphan;
    int64_t gap_end; /* of the latest gap in its process's records, or 0 */
};

/* For one who goes through an array of endpoints. It may last have been used on another core, and is then slow to come.
 */
CT_INLINE void ct_endpoint_prefetch(const struct ct_endpoint *current, bool to_write)
{
#pragma GCC unroll 8
    for (size_t offset = 0; offset < sizeof *current; offset += CT_CACHE_LINE) {
        const char *ahead = (const char *)current + 4 * sizeof *current + offset;
        to_write ? __builtin_prefetch(ahead, 1) : __builtin_prefetch(ahead, 0);
    }
}

/* Whether the times of an endpoint are those of the operation. It may be NULL, or a member that never came. */
CT_INLINE bool ct_endpoint_has_times(const struct ct_endpoint *endpoint)
{
    return endpoint != NULL && endpoint->location != NULL && !(endpoint->flags & CT_EVENT_UNTIMED);
}

/* Whether `end` on the first location is before `begin` on the second, by clocks that can be compared. */
bool ct_time_precedes(const struct ct_location *first, int64_t end, const struct ct_location *second, int64_t begin);

CT_INLINE bool ct_endpoint_precedes(const struct ct_endpoint *first, const struct ct_endpoint *second)
{
    return first->ended && first->end < second->begin && !((first->flags | second->flags) & CT_EVENT_UNTIMED) &&
           ct_time_precedes(first->location, first->end, second->location, second->begin);
}

/* The reader gets a watch of its own, if the endpoint has one. */
void ct_wire_endpoint(struct ct_wire *wire, struct ct_endpoint *endpoint);
