/* Threads note acts and needs as far as the stretches reach. At each pause the counts of all threads and tasks are
 * added up, the stretches shrink, and from time to time what has fallen out of them is dropped. */
#include "lib/analysis/replay/trail.h"

#include <sys/param.h>

#include "lib/analysis/replay/acts.h"
#include "lib/match/edges.h"
#include "lib/team/share.h"

#define LONG_SEND_NS 200000

CT_INLINE bool can_wait(const struct ct_stretches *stretches, const struct ct_endpoint *endpoint)
{
    return endpoint->ended && !(endpoint->flags & CT_EVENT_CUT_SHORT) &&
           ct_window_contains(stretches->window, endpoint->end);
}

/* When it entered its wait, or began to poll. */
CT_INLINE int64_t attending_since(const struct ct_endpoint *endpoint)
{
    return CT_UNLIKELY(endpoint->watch != NULL) ? endpoint->watch->begin : endpoint->wait_begin;
}

CT_INLINE bool took_long(const struct ct_stretches *stretches, const struct ct_endpoint *endpoint)
{
    return endpoint->end - attending_since(endpoint) >= stretches->long_ns;
}

/* MPI may move a non-blocking operation only while its rank is inside a call. So if a partner entered its wait while
 * another was in its own, and before that one left, its coming is taken to be what the other needed. */
CT_INLINE int64_t arrival_of(const struct ct_endpoint *partner, int64_t begin, int64_t end)
{
    int64_t since = attending_since(partner);
    return partner->ended && since > MAX(begin, partner->begin) && since <= end ? since : partner->begin;
}

CT_INLINE void add_need(struct ct_trail *trail, const struct ct_endpoint *waiter, const struct ct_endpoint *partner,
                        bool is_send)
{
    const struct ct_stretches *stretches = trail->stretches;
    if (!can_wait(stretches, waiter))
        return;
    bool is_long = took_long(stretches, waiter);
    if (is_long || ct_stretches_have(stretches, waiter->end))
        arrput(trail->needs,
               ((struct ct_need_record){waiter->end, arrival_of(partner, waiter->wait_begin, waiter->end), waiter->end,
                                        0, waiter->id, partner->id, is_long, true, .is_send = is_send}));
}

/* A send that is over before its receive begins may still have waited for the receiver to make any call at all. */
static void add_guess(struct ct_trail *trail, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    size_t count = arrlenu(trail->needs);
    if (!(send->operation.flags & CT_FLAG_ON_STREAM))
        add_need(trail, send, receive, true);
    if (arrlenu(trail->needs) > count)
        arrlast(trail->needs).is_guess = true;
}

static void take_message(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    if (!ct_endpoint_has_times(send) || !ct_endpoint_has_times(receive))
        return;
    add_need(part, receive, send, false);
    if (ct_send_needs_receive(send, receive))
        add_need(part, send, receive, true);
    else if (CT_UNLIKELY(send->end - send->wait_begin >= LONG_SEND_NS))
        add_guess(part, send, receive);
}

/* A non-blocking collective goes in rounds, so some members may end it before another has entered its wait, and the
 * rest only afterwards. Those need that one. */
static void add_needs_of_progress(struct ct_trail *trail, const struct ct_comm *comm,
                                  const struct ct_endpoint *const *members)
{
    const struct ct_endpoint *last = NULL;
    for (uint32_t i = 0; i < comm->size; i++)
        if (members[i]->location != NULL && (last == NULL || attending_since(members[i]) > attending_since(last)))
            last = members[i];
    for (uint32_t i = 0; last != NULL && i < comm->size; i++)
        if (members[i]->location != NULL && arrival_of(last, members[i]->wait_begin, members[i]->end) > last->begin)
            add_need(trail, members[i], last, false);
}

/* A meeting is kept or dropped as a whole. It is kept if any of its members may be. */
static void take_collective(void *part, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    struct ct_trail *trail = part;
    const struct ct_stretches *stretches = trail->stretches;
    const struct ct_endpoint *last = ct_last_member(comm, members);
    struct ct_window ends = {INT64_MAX, INT64_MIN};
    bool is_long = false;
    for (uint32_t i = 0; last != NULL && i < comm->size; i++) {
        if (members[i]->location == NULL || !can_wait(stretches, members[i]))
            continue;
        const struct ct_endpoint *partner = ct_member_awaits(comm, members, members[i], last);
        if (partner == last) {
            ends = (struct ct_window){MIN(ends.begin, members[i]->end), MAX(ends.end, members[i]->end)};
            is_long |= took_long(stretches, members[i]);
        } else if (partner != NULL && partner != members[i]) {
            add_need(trail, members[i], partner, false);
        }
    }
    if (last != NULL && last->wait_begin != last->begin)
        add_needs_of_progress(trail, comm, members);
    if (ends.end == INT64_MIN)
        return;
    is_long |= ct_stretches_cell(stretches, ends.begin) != ct_stretches_cell(stretches, ends.end);
    if (!is_long && !ct_stretches_have(stretches, ends.begin))
        return;

    uint64_t name[] = {comm->index, last->operation.round, last->operation.sequence};
    uint64_t meeting = ct_key_of(name, sizeof name, 0).low | 1;
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_endpoint *member = members[i];
        if (member->location == NULL)
            continue;
        bool awaits = can_wait(stretches, member) && ct_member_awaits(comm, members, member, last) == last;
        arrput(trail->needs,
               ((struct ct_need_record){member->end, arrival_of(member, INT64_MIN, ends.begin), ends.begin, meeting,
                                        member->id, member->id, is_long, .awaits = awaits}));
    }
}

void ct_trail_add_edge(struct ct_trail *trail, const struct ct_edge *edge)
{
    const struct ct_stretches *stretches = trail->stretches;
    bool is_noted = edge->reason == CT_REASON_ARRIVAL && edge->place.has_size;
    if (is_noted || edge->kind >= CT_WAIT_KIND_COUNT || !ct_window_contains(stretches->window, edge->end))
        return;
    struct ct_need_record need = {edge->end,
                                  edge->end,
                                  MAX(edge->call_begin, stretches->window.begin),
                                  .waiter = edge->waiter,
                                  .partner = edge->partner,
                                  .is_long = edge->end - edge->call_begin >= stretches->long_ns,
                                  .awaits = true,
                                  .is_send = edge->kind == CT_EDGE_LATE_RECEIVER,
                                  .is_loop = edge->reason == CT_REASON_VALUE,
                                  .is_polled = edge->call_begin < edge->begin};
    if (need.is_long || ct_stretches_have(stretches, need.kept_by))
        arrput(trail->needs, need);
}

static void thin_needs(struct ct_trail *trail)
{
    struct ct_need_record *needs = trail->needs;
    size_t kept = 0;
    for (size_t i = 0, count = arrlenu(needs); i < count; i++)
        if (needs[i].is_long || ct_stretches_have(trail->stretches, needs[i].kept_by))
            needs[kept++] = needs[i];
    arrsetlen(trail->needs, kept);
    if (kept < arrcap(trail->needs) / 8)
        CT_ARRAY_FIT(trail->needs);
    trail->old_needs = kept;
    trail->new_acts = 0;
}

static struct ct_act *thin_acts(const struct ct_stretches *stretches, struct ct_act *acts)
{
    size_t kept = 0;
    for (size_t i = 0, count = arrlenu(acts); i < count; i++)
        if (acts[i].is_long || ct_stretches_have(stretches, acts[i].end))
            acts[kept++] = acts[i];
    arrsetlen(acts, kept);
    /* A process that is read before the others keeps far more at first than it does in the end. */
    return arrcap(acts) > 2 * kept ? CT_ARRAY_FIT(acts) : acts;
}

/* The first pieces are the needs of the whole and its parts, and the others are the acts of each process. */
static void thin_piece(void *context, size_t piece)
{
    struct ct_trail *trail = context;
    size_t members = arrlenu(trail->members);
    if (piece < members)
        thin_needs(trail->members[piece]);
    else
        trail->processes[piece - members].acts = thin_acts(trail->stretches, trail->processes[piece - members].acts);
}

static void thin(struct ct_trail *trail)
{
    ct_team_each(ct_trace_team(trail->scope->trace), arrlenu(trail->members) + trail->scope->info->process_count,
                 thin_piece, trail);
}

static void exchange_tally(void *whole, struct ct_wire *wire)
{
    struct ct_trail *trail = whole;
    ct_wire_tally(wire, trail->tally);
}

static void take_pause(void *whole)
{
    struct ct_trail *trail = whole;
    size_t added = 0;
    for (size_t i = 0; i < arrlenu(trail->members); i++) {
        const struct ct_trail *member = trail->members[i];
        if (member != trail)
            ct_tally_move(member->tally, trail->tally);
        added += member->new_acts + arrlenu(member->needs) - member->old_needs;
    }
    ct_trace_gather(trail->scope->trace, true, exchange_tally, exchange_tally, trail);
    ct_tally_move(trail->tally, &trail->stretches->tally);
    if (ct_stretches_fit(trail->stretches) ||
        added > MAX(trail->stretches->budget / 2, trail->scope->info->process_count))
        thin(trail);
}

/* The pass is over. Parts share memory with their whole, so their needs do not take the way over the wire. */
static void take_from_parts(struct ct_trail *whole)
{
    thin(whole);
    while (arrlast(whole->members) != whole) {
        struct ct_trail *part = arrpop(whole->members);
        CT_ARRAY_APPEND(whole->needs, part->needs);
        arrfree(part->needs);
    }
}

static void exchange(void *self, struct ct_wire *wire)
{
    struct ct_trail *trail = self;
    if (arrlenu(trail->whole->members) > 1)
        take_from_parts(trail->whole);
    struct ct_need_record *needs = trail->needs;
    CT_WIRE_ARRAY(wire, needs);
    if (wire->is_read) {
        CT_ARRAY_APPEND(trail->needs, needs);
        arrfree(needs);
    }
}

static void move(void *whole, uint32_t index, struct ct_wire *wire)
{
    struct ct_trail_process *process = &((struct ct_trail *)whole)->processes[index];
    ct_acts_finish(process);
    CT_WIRE(wire, process->totals);
    CT_WIRE_ARRAY(wire, process->acts);
}

static void finish(void *whole)
{
    struct ct_trail *trail = whole;
    for (size_t i = 0; i < trail->scope->info->process_count; i++)
        ct_acts_finish(&trail->processes[i]);
}

static void open_trail(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_trail *trail = self, *owner = whole;
    trail->scope = scope;
    trail->tally = ct_memory_allocate(1, sizeof *trail->tally);
    trail->whole = owner;
    arrput(owner->members, trail);
    if (trail != owner) {
        trail->stretches = owner->stretches;
        trail->processes = owner->processes;
        return;
    }
    const struct ct_trace_info *info = scope->info;
    /* Acts go by their ends, and one that ends just as the window does is part of it. */
    struct ct_window window = {MAX(scope->window.begin, 0), MIN(scope->window.end, info->duration) + 1};
    trail->processes = ct_memory_allocate_lines(info->process_count, sizeof *trail->processes);
    for (size_t i = 0; i < info->process_count; i++) {
        window.begin = MAX(window.begin, MIN(info->processes[i].kept_from, window.end));
        trail->processes[i].totals = (struct ct_trail_totals){{INT64_MAX, INT64_MIN}, .host_end = INT64_MIN};
    }
    trail->stretches = ct_stretches_open(window, info->process_count);
}

static void close_trail(void *self)
{
    struct ct_trail *trail = self;
    arrfree(trail->needs);
    arrfree(trail->name_hashes);
    arrfree(trail->members);
    free(trail->tally);
    if (trail != trail->whole)
        return;
    for (size_t i = 0; i < trail->scope->info->process_count; i++) {
        ct_acts_finish(&trail->processes[i]);
        arrfree(trail->processes[i].acts);
    }
    free(trail->processes);
    free(trail->stretches);
}

const struct ct_analyzer ct_trail_analyzer = {open_trail,
                                              close_trail,
                                              .any_events = ct_acts_read,
                                              .message = take_message,
                                              .collective = take_collective,
                                              .pause = take_pause,
                                              .save = exchange,
                                              .merge = exchange,
                                              .move = move,
                                              .finish = finish};
