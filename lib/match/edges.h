/* Finds the edges in a match: the part of a call or kernel that passed before the partner it needed had begun. Each
 * function adds to an stb_ds array. */
#pragma once

#include "lib/match/endpoint.h"
#include "lib/model/activity.h"

void ct_edges_of_message(const struct ct_endpoint *send, const struct ct_endpoint *receive, struct ct_edge **edges);
void ct_edges_of_collective(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                            struct ct_edge **edges);

/* The next three tell what an endpoint needed, whether or not it had to wait for it.
 *
 * A send that was over before its receive began went out without it. */
CT_INLINE bool ct_send_needs_receive(const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    return !(send->operation.flags & CT_FLAG_BUFFERED) &&
           (receive->begin <= send->end || (send->operation.flags & CT_FLAG_SYNCHRONOUS));
}

/* The last to come. NULL if nobody waits in such a collective, or if the times of some member that came say nothing. */
const struct ct_endpoint *ct_last_member(const struct ct_comm *comm, const struct ct_endpoint *const *members);

/* `last` if the member needed all the others; else the root, or NULL. */
const struct ct_endpoint *ct_member_awaits(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                           const struct ct_endpoint *member, const struct ct_endpoint *last);

/* An edge that is as long as an event, and has no partner yet. */
struct ct_edge ct_edge_of_event(const struct ct_event *event, bool is_selected, enum ct_edge_kind kind);

/* Of two partners that came this far apart, neither is more to blame for a wait of this length. */
CT_INLINE bool ct_edges_are_tied(int64_t distance, int64_t length)
{
    return distance <= length / 10;
}

/* The edges that have no partner. */
CT_INLINE void ct_edges_of_event(const struct ct_event *event, bool is_selected, struct ct_edge **edges)
{
    bool stalls = event->flags & CT_EVENT_STALL;
    if (CT_UNLIKELY(stalls || (event->kind == CT_EVENT_CALL && ct_activity_starts_up(event->region))))
        arrput(*edges, ct_edge_of_event(event, is_selected, stalls ? CT_EDGE_STALL : CT_EDGE_START));
}

void ct_wire_edge(struct ct_wire *wire, struct ct_edge *edge);
