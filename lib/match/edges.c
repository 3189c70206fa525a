/* Late senders, late receivers and waiting at collectives, on hosts and on streams alike. */
#include "lib/match/edges.h"

#include <sys/param.h>

#include "lib/match/watches.h"
#include "lib/model/rules.h"

struct ct_edge ct_edge_of_event(const struct ct_event *event, bool is_selected, enum ct_edge_kind kind)
{
    struct ct_location_id id = ct_location_id(event->location);
    return (struct ct_edge){.begin = event->begin,
                            .end = event->end,
                            .call_begin = event->begin,
                            .waiter = id,
                            .partner = id,
                            .last = id.process,
                            .kind = kind,
                            .is_selected = is_selected,
                            .place = {event->region, event->range, .site = event->site, .process = id.process}};
}

static struct ct_edge describe(const struct ct_endpoint *waiter, const struct ct_endpoint *partner,
                               enum ct_edge_kind kind)
{
    bool on_stream = waiter->operation.flags & CT_FLAG_ON_STREAM;
    return (struct ct_edge){.begin = waiter->wait_begin,
                            .call_begin = waiter->wait_begin,
                            .end = MIN(partner->begin, waiter->end),
                            .waiter = waiter->id,
                            .partner = partner->id,
                            .last = partner->id.process,
                            .kind = kind,
                            .is_selected = waiter->is_selected,
                            .place = {.function = on_stream ? waiter->operation.function : waiter->wait_region,
                                      .range = waiter->range,
                                      .comm = waiter->operation.comm,
                                      .site = on_stream ? waiter->operation.site : waiter->wait_site,
                                      .bytes = waiter->operation.bytes,
                                      .process = waiter->id.process,
                                      .has_size = ct_activity_is_communication(waiter->operation.op)}};
}

/* A thread may work between its polls, so only the share of the time that it spent inside them is waiting. */
static void add_watch(struct ct_edge edge, const struct ct_watch *watch, int64_t arrival, struct ct_edge **edges)
{
    edge.end = MIN(arrival, watch->end);
    if (edge.end <= watch->begin)
        return;

    double busy = (double)watch->inside / (double)(watch->end - watch->begin);
    edge.begin = edge.end - (int64_t)((double)(edge.end - watch->begin) * MIN(busy, 1));
    edge.call_begin = watch->begin;
    edge.waiter = ct_location_id(watch->location);
    edge.is_selected = watch->is_selected;
    edge.place.function = watch->function;
    edge.place.range = watch->range;
    edge.place.site = watch->site;
    edge.place.has_size = false;
    if (edge.end > edge.begin)
        arrput(*edges, edge);
}

/* A partner that had begun, and then stayed out of MPI, held the message up until it came back. */
static void add_absence(struct ct_edge edge, const struct ct_endpoint *waiter, struct ct_window absence,
                        struct ct_edge **edges)
{
    int64_t begin = MAX(edge.begin, absence.begin), lateness = edge.end - edge.begin;
    if (!ct_rule_was_held_until(begin, absence.end, waiter->end))
        return;
    edge.begin = begin - MAX(lateness, 0);
    edge.end = absence.end;
    edge.reason = lateness < absence.end - begin ? CT_REASON_NO_PROGRESS : CT_REASON_ARRIVAL;
    arrput(*edges, edge);
}

CT_INLINE void add_wait(const struct ct_endpoint *waiter, const struct ct_endpoint *partner, enum ct_edge_kind kind,
                        struct ct_edge **edges)
{
    if (partner->location == waiter->location || !waiter->ended || (waiter->flags & CT_EVENT_CUT_SHORT))
        return;
    if (CT_UNLIKELY(waiter->watch != NULL))
        add_watch(describe(waiter, partner, kind), waiter->watch, partner->begin, edges);
    if (CT_UNLIKELY(partner->watch != NULL))
        add_absence(describe(waiter, partner, kind), waiter, partner->watch->absence, edges);
    if (MIN(partner->begin, waiter->end) > waiter->wait_begin)
        arrput(*edges, describe(waiter, partner, kind));
}

void ct_edges_of_message(const struct ct_endpoint *send, const struct ct_endpoint *receive, struct ct_edge **edges)
{
    if (!ct_endpoint_has_times(send) || !ct_endpoint_has_times(receive))
        return;
    add_wait(receive, send, CT_EDGE_LATE_SENDER, edges);
    if (ct_send_needs_receive(send, receive))
        add_wait(send, receive, CT_EDGE_LATE_RECEIVER, edges);
}

/* A member that needs everyone waited for the last to come, even if an error of the clocks puts that arrival after its
 * own end. Elsewhere libraries differ in who blocks for whom, so a member waited only for one that came while it was
 * inside. */
const struct ct_endpoint *ct_member_awaits(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                           const struct ct_endpoint *member, const struct ct_endpoint *last)
{
    const struct ct_operation *operation = &member->operation;
    if (last->begin <= member->end || ct_rule_need(operation) == CT_NEED_EVERYONE)
        return last;
    const struct ct_endpoint *root = (uint32_t)operation->peer < comm->size ? members[operation->peer] : NULL;
    return ct_endpoint_has_times(root) && root->begin <= member->end ? root : NULL;
}

const struct ct_endpoint *ct_last_member(const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    const struct ct_endpoint *last = NULL;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (members[i]->location == NULL)
            continue;
        if (!ct_endpoint_has_times(members[i]))
            return NULL;
        if (last == NULL || members[i]->begin > last->begin)
            last = members[i];
    }
    return last != NULL && ct_rule_joins_members(last->operation.op) ? last : NULL;
}

/* The members that were about as late as the last, as an stb_ds array. It is NULL if the last stands alone. */
static const struct ct_endpoint **find_latest(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                              const struct ct_endpoint *last)
{
    int64_t first = last->begin, runner_up = INT64_MIN;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (members[i]->location != NULL && members[i] != last) {
            first = MIN(first, members[i]->begin);
            runner_up = MAX(runner_up, members[i]->begin);
        }
    }
    const struct ct_endpoint **latest = NULL;
    if (first == last->begin || !ct_edges_are_tied(last->begin - runner_up, last->begin - first))
        return NULL;
    for (uint32_t i = 0; i < comm->size; i++)
        if (members[i]->location != NULL && ct_edges_are_tied(last->begin - members[i]->begin, last->begin - first))
            arrput(latest, members[i]);
    return latest;
}

/* A non-blocking collective that all have begun may stand still until the last of them enters its wait. */
static void add_waits_for_progress(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                   const struct ct_endpoint *last, struct ct_edge **edges)
{
    const struct ct_endpoint *absent = last;
    for (uint32_t i = 0; i < comm->size; i++)
        if (members[i]->location != NULL && members[i]->wait_begin > absent->wait_begin)
            absent = members[i];
    if (absent->watch != NULL || absent->wait_begin - last->begin < CT_LEAST_ABSENCE_NS)
        return;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_endpoint *member = members[i];
        if (member->location != NULL && member->ended && !(member->flags & CT_EVENT_CUT_SHORT)) {
            struct ct_edge edge = describe(member, absent, CT_EDGE_COLLECTIVE);
            edge.end = edge.begin;
            add_absence(edge, member, (struct ct_window){last->begin, absent->wait_begin}, edges);
        }
    }
}

/* Ranks 2 and 3 come 50 ms late, a few microseconds apart. Mending only the later one would gain nothing, so the two
 * take turns in being blamed: for rank 0's wait and for rank 1's, in an order that changes from one collective to the
 * next. */
void ct_edges_of_collective(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                            struct ct_edge **edges)
{
    const struct ct_endpoint *last = ct_last_member(comm, members);
    if (last == NULL)
        return;
    const struct ct_endpoint **latest = find_latest(comm, members, last);
    uint64_t turn = ct_key_mix((struct ct_key){last->operation.sequence, last->operation.round});
    size_t passed = 0;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_endpoint *member = members[i];
        const struct ct_endpoint *partner =
            member->location != NULL ? ct_member_awaits(comm, members, member, last) : NULL;
        size_t known = arrlenu(*edges);
        if (partner != NULL)
            add_wait(member, partner, CT_EDGE_COLLECTIVE, edges);
        bool is_among_latest = passed < arrlenu(latest) && latest[passed] == member;
        passed += is_among_latest;
        if (latest == NULL || is_among_latest || partner != last)
            continue;
        const struct ct_endpoint *blamed = latest[turn % arrlenu(latest)];
        for (size_t j = known; j < arrlenu(*edges); j++) {
            struct ct_edge *edge = &(*edges)[j];
            if (ct_edges_are_tied(last->begin - blamed->begin, edge->end - edge->call_begin)) {
                edge->partner = blamed->id;
                turn++;
            }
        }
    }
    arrfree(latest);
    if (CT_UNLIKELY(last->wait_begin != last->begin))
        add_waits_for_progress(comm, members, last, edges);
}

void ct_wire_edge(struct ct_wire *wire, struct ct_edge *edge)
{
    CT_WIRE(wire, *edge);
    ct_wire_region(wire, &edge->place.function);
    ct_wire_region(wire, &edge->place.range);
    ct_wire_comm(wire, &edge->place.comm);
}
