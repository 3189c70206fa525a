/* A message is sent before it has been received, and no member that needs everyone leaves a collective before all have
 * entered it. */
#include "lib/clock/order.h"

#include <sys/param.h>

#include "lib/base/memory.h"
#include "lib/match/match.h"
#include "lib/model/operation.h"
#include "lib/model/rules.h"
#include "lib/team/share.h"

/* In a collective over more hosts than this, each is compared with the first only. */
#define MAX_MESH 16

struct host_times {
    int64_t last_in, first_out;
    bool is_in;
};

struct finder {
    const struct ct_order_search *search;
    const bool *spans_hosts; /* by communicator */
    struct ct_order *orders;
    struct ct_map numbers; /* of those */
    struct host_times *hosts;
    uint32_t *present;
};

static void add_point(struct finder *finder, uint32_t from, uint32_t to, uint32_t piece, struct ct_bound point)
{
    size_t number = ct_map_number(&finder->numbers, (struct ct_key){ct_word_pair(from, to), piece});
    if (number == arrlenu(finder->orders))
        arrput(finder->orders, ((struct ct_order){from, to, .piece = piece}));
    struct ct_hull *hull = &finder->orders[number].hull;
    if (finder->search->piece_count == 0 || hull->points == NULL)
        ct_hull_add(hull, point);
    else if (point.y < hull->points[0].y)
        hull->points[0] = point;
}

static uint32_t piece_of(const struct ct_order_search *search, int64_t time)
{
    return search->piece_count > 0 && time > 0
               ? (uint32_t)MIN((size_t)(time / search->piece_length), search->piece_count - 1)
               : 0;
}

/* `before` on host `from` was no later than `after` on host `to`. */
static void add_order(struct finder *finder, uint32_t from, int64_t before, uint32_t to, int64_t after)
{
    struct ct_bound point = {(double)(from < to ? before : after), (double)(after - before)};
    uint32_t first = piece_of(finder->search, before), last = piece_of(finder->search, after);
    add_point(finder, from, to, first, point);
    /* While clocks are off, the two times may lie in different pieces. */
    if (last != first)
        add_point(finder, from, to, last, point);
}

/* The call that launched untimed GPU work came before it, so its begin still counts, and its end does not. */
static bool has_true_end(const struct ct_endpoint *endpoint)
{
    return endpoint->ended && !(endpoint->flags & CT_EVENT_UNTIMED);
}

static bool counts(const struct finder *finder, const struct ct_endpoint *endpoint)
{
    return endpoint != NULL && (finder->search->with_doubtful || !endpoint->operation.is_doubtful);
}

/* Selects the events that may tie two hosts together. */
static bool take_event(void *context, const struct ct_event *event)
{
    const struct finder *finder = context;
    const struct ct_operation *operation = event->operations;
    if (event->operation_count == 0 || operation->comm == NULL || operation->phase == CT_PHASE_AWAIT)
        return false;
    const struct ct_member *peer = ct_operation_peer(operation);
    if (operation->flags & CT_FLAG_COLLECTIVE)
        return finder->spans_hosts[operation->comm->index];
    return peer != NULL && peer->process != NULL && peer->process->host != event->location->process->host;
}

static void take_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct finder *finder = context;
    if (!counts(finder, send) || !counts(finder, receive) || !has_true_end(receive))
        return;
    /* NCCL may skip an empty one. */
    if ((send->operation.flags & CT_FLAG_ON_STREAM) && send->operation.bytes == 0)
        return;
    uint32_t from = send->location->process->host->index, to = receive->location->process->host->index;
    if (from != to)
        add_order(finder, from, send->begin, to, receive->end);
}

/* Returns how many hosts took part, or 0 if the collective proves nothing. */
static size_t gather_hosts(struct finder *finder, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    size_t count = 0;
    bool is_proof = true;
    const struct ct_endpoint *first = NULL;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_endpoint *member = members[i];
        if (member->location == NULL)
            continue;
        first = first != NULL ? first : member;
        is_proof &= counts(finder, member) && member->operation.op == first->operation.op &&
                    ct_rule_need(&member->operation) == CT_NEED_EVERYONE;
        uint32_t host = comm->members[i].process->host->index;
        struct host_times *times = &finder->hosts[host];
        if (!times->is_in) {
            *times = (struct host_times){INT64_MIN, INT64_MAX, true};
            finder->present[count++] = host;
        }
        times->last_in = MAX(member->begin, times->last_in);
        times->first_out = has_true_end(member) ? MIN(member->end, times->first_out) : times->first_out;
    }
    for (size_t i = 0; i < count; i++)
        finder->hosts[finder->present[i]].is_in = false;
    return is_proof ? count : 0;
}

static void order_hosts(struct finder *finder, uint32_t from, uint32_t to)
{
    if (finder->hosts[to].first_out != INT64_MAX)
        add_order(finder, from, finder->hosts[from].last_in, to, finder->hosts[to].first_out);
}

static void take_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    struct finder *finder = context;
    size_t count = finder->spans_hosts[comm->index] ? gather_hosts(finder, comm, members) : 0;
    for (size_t i = 0; i < (count <= MAX_MESH ? count : 1); i++)
        for (size_t j = i + 1; j < count; j++) {
            order_hosts(finder, finder->present[i], finder->present[j]);
            order_hosts(finder, finder->present[j], finder->present[i]);
        }
}

static bool *find_spanning(const struct ct_trace_info *info)
{
    bool *spans_hosts = ct_memory_allocate(info->comm_count, sizeof *spans_hosts);
    for (size_t i = 0; i < info->comm_count; i++) {
        const struct ct_host *host = NULL;
        for (uint32_t j = 0; j < info->comms[i].size && !spans_hosts[i]; j++) {
            const struct ct_process *process = info->comms[i].members[j].process;
            spans_hosts[i] = process != NULL && host != NULL && process->host != host;
            host = process != NULL ? process->host : host;
        }
    }
    return spans_hosts;
}

static void save(void *context, struct ct_wire *wire)
{
    struct finder *finder = context;
    for (size_t i = 0; i < arrlenu(finder->orders); i++) {
        CT_WIRE(wire, finder->orders[i]);
        CT_WIRE_ARRAY(wire, finder->orders[i].hull.points);
    }
}

static void merge(void *finder, struct ct_wire *wire)
{
    for (struct ct_order order; ct_wire_has_more(wire);) {
        CT_WIRE(wire, order);
        CT_WIRE_ARRAY(wire, order.hull.points);
        for (size_t i = 0; i < arrlenu(order.hull.points); i++)
            add_point(finder, order.from, order.to, order.piece, order.hull.points[i]);
        arrfree(order.hull.points);
    }
}

static void forget_orders(struct finder *finder)
{
    ct_orders_free(finder->orders);
    finder->orders = NULL;
    ct_map_free(&finder->numbers);
}

static void run_pass(struct ct_trace *trace, struct finder *whole)
{
    const struct ct_trace_info *info = ct_trace_info(trace);
    const struct ct_order_search *search = whole->search;
    unsigned thread_count = ct_trace_team(trace)->thread_count;
    void **parts = ct_memory_allocate(thread_count, sizeof *parts);
    for (unsigned i = 0; i < thread_count; i++) {
        struct finder *part = parts[i] = ct_memory_allocate(1, sizeof *part);
        *part = *whole;
        part->hosts = ct_memory_allocate(info->host_count, sizeof *part->hosts);
        part->present = ct_memory_allocate(info->host_count, sizeof *part->present);
    }
    const struct ct_match_options options = {"aligning clocks", .is_unaligned = true,
                                             .host_offsets = search->host_offsets, .event_limit = search->event_limit};
    ct_trace_match(trace, &options,
                   &(struct ct_match_handlers){.parts = parts,
                                               .event = search->event_limit != 0 ? take_event : NULL,
                                               .message = take_message,
                                               .collective = take_collective});
    for (unsigned i = 0; i < thread_count; i++) {
        struct finder *part = parts[i];
        ct_trace_merge(trace, save, part, merge, whole);
        forget_orders(part);
        free(part->hosts);
        free(part->present);
        free(part);
    }
    free(parts);
}

static int compare_orders(const void *left, const void *right)
{
    const struct ct_order *a = left, *b = right;
    int order = ct_array_order((int64_t)ct_word_pair(a->to, a->from), (int64_t)ct_word_pair(b->to, b->from));
    return order != 0 ? order : ct_array_order(a->piece, b->piece);
}

struct ct_order *ct_trace_find_orders(struct ct_trace *trace, const struct ct_order_search *search)
{
    bool *spans_hosts = find_spanning(ct_trace_info(trace));
    struct finder whole = {search, .spans_hosts = spans_hosts};
    run_pass(trace, &whole);
    free(spans_hosts);

    /* All tasks take the leader's points, so that all work out the very same clocks. */
    ct_trace_gather(trace, false, save, merge, &whole);
    if (ct_trace_team(trace)->task != 0)
        forget_orders(&whole);
    for (size_t i = 0; i < arrlenu(whole.orders); i++)
        ct_hull_settle(&whole.orders[i].hull);
    ct_trace_gather(trace, true, save, merge, &whole);
    ct_map_free(&whole.numbers);
    ct_array_sort(whole.orders, sizeof *whole.orders, compare_orders);
    return whole.orders;
}

void ct_orders_free(struct ct_order *orders)
{
    for (size_t i = 0; i < arrlenu(orders); i++)
        arrfree(orders[i].hull.points);
    arrfree(orders);
}
