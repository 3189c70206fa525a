/* Finds the edges in a match: the part of a call or kernel that passed before the partner it needed had begun. Each
 * function adds to an stb_ds array. */
#pragma once

#include "lib/match/endpoint.h"

void ct_edges_of_message(const struct ct_endpoint *send, const struct ct_endpoint *receive, struct ct_edge **edges);
void ct_edges_of_collective(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                            struct ct_edge **edges);

/* The edges that have no partner. */
CT_INLINE void ct_edges_of_event(const struct ct_event *event, bool is_selected, struct ct_edge **edges)
{
    bool stalls = event->flags & CT_EVENT_STALL;
    if (CT_LIKELY(!stalls && (event->region->op != CT_OP_INIT || event->region->library != CT_LIBRARY_MPI)))
        return;
    struct ct_location_id id = ct_location_id(event->location);
    struct ct_edge edge = {event->begin, event->end,
                           event->begin, id,
                           id,           stalls ? CT_EDGE_STALL : CT_EDGE_START,
                           is_selected,  {.function = event->region, .process = id.process}};
    arrput(*edges, edge);
}

void ct_wire_edge(struct ct_wire *wire, struct ct_edge *edge);
