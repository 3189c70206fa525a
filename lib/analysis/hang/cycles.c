/* Finds ranks that wait for each other. The counts of messages and collectives decide who waits for whom, not the
 * times, so it does not matter that the journals end at different moments. */
#include "lib/analysis/hang/state.h"

static bool surely_ends_or_may(const struct ct_node *node)
{
    return node->needs == NULL || (node->flags & (CT_NODE_YOUNG | CT_NODE_SOFT));
}

static bool seems_to_end(const struct ct_node *node)
{
    return node->needs == NULL || (node->flags & CT_NODE_MOVING);
}

static bool is_with_the_majority(const struct ct_node *node)
{
    return node->instance != NULL && node->instance->arrived > node->instance->lacking;
}

/* The user's line at which the rank waits, or NULL. */
static const char *line_of(const struct ct_hang_state *state, int32_t rank)
{
    const struct ct_hang_place *place = rank >= 0 ? state->hang->ranks[rank].places : NULL;
    if (place == NULL || place->kind == CT_PLACE_OUTSIDE || place->site == 0)
        return NULL;
    return ct_site_find(state->trace, place->process, place->site)->name;
}

/* A library may build its own collective from messages, as mpi4py does. The rank that skips one is then alone in the
 * next true collective, and most members are absent from that, all at one line of the user's. This lists those. */
static void clear_crowd(const struct ct_hang_state *state, const struct ct_hang_instance *instance, int32_t **cleared)
{
    const struct ct_comm *comm = instance->shown.comm;
    const char *first = NULL;
    for (uint32_t i = 0; i < comm->size; i++) {
        const char *line = line_of(state, comm->members[i].rank);
        if (instance->shown.stages[i] != CT_STAGE_ABSENT)
            continue;
        first = first != NULL ? first : line;
        if (line == NULL || strcmp(line, first) != 0) {
            arrfree(*cleared);
            return;
        }
        arrput(*cleared, comm->members[i].rank);
    }
}

/* Ranks that wait with most of a communicator are not blamed for the few that are elsewhere, unless they hold
 * a lock that those need. False if that clears nobody or everybody. */
static bool name_culprits(const struct ct_hang_state *state, const uint32_t *members, struct ct_hang_finding *finding)
{
    const struct ct_graph *graph = &state->graph;
    int32_t *all = NULL, *cleared = NULL, *holders = NULL;
    for (size_t i = 0; i < arrlenu(members); i++) {
        if (graph->nodes[members[i]].flags & CT_NODE_HOLDS)
            arrput(holders, graph->nodes[members[i]].rank);
    }
    ct_hang_ranks_settle(holders);
    for (size_t i = 0; i < arrlenu(members); i++) {
        const struct ct_node *node = &graph->nodes[members[i]];
        arrput(all, node->rank);
        if ((node->flags & CT_NODE_WAITS) && is_with_the_majority(node) && !ct_hang_ranks_have(holders, node->rank))
            arrput(cleared, node->rank);
    }
    for (size_t i = 0; cleared == NULL && holders == NULL && i < arrlenu(members); i++) {
        const struct ct_node *node = &graph->nodes[members[i]];
        if (node->kind == CT_NODE_JOIN && node->instance != NULL && node->instance->lacking > node->instance->arrived)
            clear_crowd(state, node->instance, &cleared);
    }
    ct_hang_ranks_settle(all);
    ct_hang_ranks_settle(cleared);
    size_t cleared_count = 0;
    for (size_t i = 0; i < arrlenu(all); i++)
        cleared_count += ct_hang_ranks_have(cleared, all[i]);
    bool has_minority = cleared_count > 0 && cleared_count < arrlenu(all);
    for (size_t i = 0; i < arrlenu(all); i++) {
        if (!has_minority || !ct_hang_ranks_have(cleared, all[i]))
            arrput(finding->culprits, all[i]);
    }
    for (size_t i = 0; has_minority && i < arrlenu(members); i++) {
        const struct ct_node *node = &graph->nodes[members[i]];
        int32_t peer =
            (node->flags & CT_NODE_WAITS) && node->instance == NULL && !ct_hang_ranks_have(cleared, node->rank)
                ? ct_operation_peer_rank(&node->place->operation)
                : -1;
        if (ct_hang_ranks_have(cleared, peer))
            arrput(finding->suspects, peer);
    }
    arrfree(all);
    arrfree(cleared);
    arrfree(holders);
    return has_minority;
}

/* The wait with the largest majority, else that of the lowest rank. */
static uint32_t choose_start(const struct ct_graph *graph, const uint32_t *members)
{
    uint32_t best = CT_NO_NODE, best_size = 0;
    for (size_t i = 0; i < arrlenu(members); i++) {
        const struct ct_node *node = &graph->nodes[members[i]];
        uint32_t size = is_with_the_majority(node) && !(node->flags & CT_NODE_BEHIND) ? node->instance->arrived : 0;
        if ((node->flags & CT_NODE_WAITS) &&
            (best == CT_NO_NODE || size > best_size || (size == best_size && node->rank < graph->nodes[best].rank))) {
            best = members[i];
            best_size = size;
        }
    }
    return best != CT_NO_NODE ? best : members[0];
}

/* A wait for any rank also leads straight back to its own, which says less than a way through another. */
static uint32_t choose_last(const struct ct_graph *graph, uint32_t start, const uint32_t *order)
{
    for (size_t i = 1; i < arrlenu(order); i++) {
        const struct ct_node *node = &graph->nodes[order[i]];
        if (ct_hang_is_step(node) && !(node->flags & CT_NODE_QUEUED) && node->rank != graph->nodes[start].rank)
            return order[i];
    }
    return start;
}

/* Adds the steps of a shortest way from `from` up to, but without, `to`. */
static void add_way(const struct ct_graph *graph, const bool *within, uint32_t from, uint32_t to,
                    struct ct_hang_finding *finding)
{
    uint32_t *starts = NULL, *order = NULL;
    arrput(starts, to);
    uint32_t *next = ct_graph_search(graph, starts, (struct ct_search){within, .backwards = true}, &order);
    for (uint32_t node = from; node != to && node != CT_NO_NODE; node = next[node]) {
        if (ct_hang_is_step(&graph->nodes[node]))
            arrput(finding->chain, graph->nodes[node].place);
        finding->lock = graph->nodes[node].flags & CT_NODE_HOLDS ? graph->nodes[node].place : finding->lock;
    }
    arrfree(starts);
    arrfree(order);
    arrfree(next);
}

static void trace_cycle(const struct ct_hang_state *state, const bool *stuck, uint32_t start,
                        struct ct_hang_finding *finding)
{
    const struct ct_graph *graph = &state->graph;
    uint32_t *starts = NULL, *order = NULL;
    arrput(starts, start);
    uint32_t *before = ct_graph_search(graph, starts, (struct ct_search){.within = stuck}, &order);
    uint32_t other = choose_last(graph, start, order);
    add_way(graph, stuck, start, other, finding);
    add_way(graph, stuck, other, start, finding);
    if (other == start)
        arrput(finding->chain, graph->nodes[start].place);
    ct_hang_set_subject(state, start, finding);
    finding->rank = graph->nodes[other].rank;
    finding->cause = graph->nodes[other].place;
    arrfree(starts);
    arrfree(order);
    arrfree(before);
}

/* Whether all its waits are numbered collectives of one library. */
static bool is_of_order(const struct ct_graph *graph, const uint32_t *members)
{
    const struct ct_comm *first = NULL;
    bool has_second = false;
    for (size_t i = 0; i < arrlenu(members); i++) {
        const struct ct_node *node = &graph->nodes[members[i]];
        if (!(node->flags & CT_NODE_WAITS))
            continue;
        if (node->instance == NULL || node->instance->shown.sequence == 0)
            return false;
        const struct ct_comm *comm = node->instance->shown.comm;
        first = first != NULL ? first : comm;
        has_second |= comm != first;
        if (comm->library != first->library)
            return false;
    }
    return has_second;
}

static bool involves_polling(const struct ct_graph *graph, const uint32_t *members)
{
    for (size_t i = 0; i < arrlenu(members); i++) {
        const struct ct_hang_place *place = graph->nodes[members[i]].place;
        if (place != NULL && place->kind == CT_PLACE_POLLING)
            return true;
    }
    return false;
}

/* A thread that has made no call may yet make the one that ends the wait, if the library lets it. The stacks that
 * show such threads come only after a silence. Where the program has asked for several threads, one is assumed until
 * then. */
static bool has_free_thread(const struct ct_hang_state *state, const struct ct_node *node)
{
    if (!(node->flags & CT_NODE_WAITS))
        return false;
    const struct ct_hang_rank *rank = &state->hang->ranks[node->rank];
    if (node->place->function->library == CT_LIBRARY_MPI)
        return rank->process->has_mpi_threads && (rank->has_free_thread || !rank->are_all_threads_seen);
    return rank->has_free_thread;
}

static bool involves_free_thread(const struct ct_hang_state *state, const uint32_t *members)
{
    for (size_t i = 0; i < arrlenu(members); i++) {
        if (has_free_thread(state, &state->graph.nodes[members[i]]))
            return true;
    }
    return false;
}

/* One finding covers all knots, and shows the one with the first node. `has_minority` is false if any lacks one. */
static bool find_knots(const struct ct_hang_state *state, bool (*ends_alone)(const struct ct_node *),
                       struct ct_hang_finding *finding, bool *has_minority)
{
    const struct ct_graph *graph = &state->graph;
    bool *stuck = ct_graph_stuck(graph, ends_alone);
    uint32_t *knots = ct_graph_knots(graph, stuck);
    uint32_t **members = NULL, *all = NULL;
    for (uint32_t i = 1; i < arrlenu(graph->nodes); i++) {
        if (knots[i] != 0) {
            uint32_t **list = CT_ARRAY_AT(members, knots[i] - 1);
            arrput(*list, i);
            arrput(all, i);
        }
    }
    *finding = (struct ct_hang_finding){.kind = CT_FINDING_CYCLE, .rank = -1, .cycle_count = arrlenu(members)};
    *has_minority = true;
    for (size_t i = 0; i < arrlenu(members); i++)
        *has_minority &= name_culprits(state, members[i], finding);
    if (all != NULL) {
        const uint32_t *shown = members[knots[all[0]] - 1];
        trace_cycle(state, stuck, choose_start(graph, shown), finding);
        ct_hang_add_waiting(state, all, stuck, finding);
        finding->has_free_thread = involves_free_thread(state, shown);
        finding->certain = !involves_polling(graph, shown) && !finding->has_free_thread;
        finding->kind = is_of_order(graph, shown) ? CT_FINDING_ORDER : CT_FINDING_CYCLE;
    }
    for (size_t i = 0; i < arrlenu(members); i++)
        arrfree(members[i]);
    arrfree(members);
    arrfree(all);
    arrfree(knots);
    arrfree(stuck);
    return finding->cycle_count > 0;
}

bool ct_hang_find_deadlock(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    bool has_minority;
    if (!find_knots(state, surely_ends_or_may, finding, &has_minority))
        return false;
    finding->verdict = finding->kind == CT_FINDING_ORDER ? CT_HANG_MISMATCH : CT_HANG_DEADLOCK;
    finding->argument = finding->kind == CT_FINDING_ORDER ? CT_ARGUMENT_ORDER : CT_ARGUMENT_NONE;
    return true;
}

/* Whether or not such a cycle is real, a few ranks that keep a collective waiting are missing from it. */
bool ct_hang_find_possible_cycle(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    bool has_minority;
    if (!find_knots(state, seems_to_end, finding, &has_minority))
        return false;
    finding->kind = CT_FINDING_CYCLE;
    finding->certain = false;
    finding->verdict = has_minority ? CT_HANG_MISSING : CT_HANG_UNKNOWN;
    if (!has_minority)
        ct_hang_acquit(finding);
    return true;
}
