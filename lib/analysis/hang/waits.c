/* Builds the graph: a node for every thread and every open operation, tied to what it waits for. */
#include "lib/analysis/hang/state.h"

/* A wait that the library's rules prove needs only this part of the patience. */
#define FIRM_PATIENCE_DIVISOR 4

/* Polls that are further apart, and fill less than a quarter of the time, leave room for work between them. */
#define TIGHT_POLL_GAP_NS 2000

/* The end of a killed process is known only this well, so a call that seems this old may just have begun. */
#define PASSING_CALL_NS CT_HANG_DEAD_MARGIN

static struct ct_node *node_at(const struct ct_hang_state *state, uint32_t node)
{
    return &state->graph.nodes[node];
}

static uint32_t add_node(struct ct_hang_state *state, enum ct_node_kind kind, const struct ct_hang_place *place)
{
    return ct_graph_add(&state->graph, (struct ct_node){.kind = kind, .rank = place->process->rank, .place = place});
}

static void set_age(const struct ct_hang_state *state, uint32_t index, bool is_moving)
{
    struct ct_node *node = node_at(state, index);
    int64_t patience = state->options.patience / (node->flags & CT_NODE_FIRM ? FIRM_PATIENCE_DIVISOR : 1);
    node->flags |= node->place->duration < patience ? CT_NODE_YOUNG | CT_NODE_MOVING : is_moving ? CT_NODE_MOVING : 0;
}

static bool needs_others(const struct ct_hang_state *state, const struct ct_open *open)
{
    return open->instance != NULL ? open->instance->lacking > 0 : node_at(state, open->node)->needs != NULL;
}

/* An operation that is first on its stream and has not started may wait for an event of another stream. If the earliest
 * operation of its process is running or held up, this returns that one. If not, the rank's own work is in the way. */
static const struct ct_open *find_blocker(const struct ct_hang_state *state, const struct ct_open *open)
{
    const struct ct_process_end *end = ct_hang_end_of(state, open->place.process);
    for (size_t i = 0; open->is_behind && open->place.stage == CT_STAGE_QUEUED && i < arrlenu(end->opens); i++) {
        const struct ct_open *first = end->opens[i];
        if (first->place.kind == CT_PLACE_STREAM && first->place.stage != CT_STAGE_ABORTED)
            return first->place.stage == CT_STAGE_STARTED ||
                           (first->place.stage == CT_STAGE_LAUNCHED && needs_others(state, first))
                       ? first
                       : NULL;
    }
    return NULL;
}

static void link_on_stream(struct ct_hang_state *state, struct ct_open *open)
{
    bool gpu_moves = ct_hang_gpu_is_moving(state, open->place.process) && open->place.stage != CT_STAGE_ABORTED;
    bool is_moving = gpu_moves || open->place.duration < state->options.patience;
    const struct ct_open *blocker = find_blocker(state, open);
    if (open->head != NULL) {
        node_at(state, open->node)->flags |= CT_NODE_QUEUED;
        ct_graph_link(&state->graph, open->node, open->head->node);
    } else if (blocker != NULL) {
        node_at(state, open->node)->flags |= CT_NODE_QUEUED | CT_NODE_SOFT;
        ct_graph_link(&state->graph, open->node, blocker->node);
    } else if (open->place.stage == CT_STAGE_QUEUED) {
        node_at(state, open->node)->kind = CT_NODE_LATE;
        node_at(state, open->node)->flags |= is_moving ? CT_NODE_MOVING : 0;
    } else {
        ct_hang_link_operation(state, open);
        /* While kernels still finish, the word that this one has not may be out of date. */
        node_at(state, open->node)->flags |=
            CT_NODE_WAITS | (is_moving ? CT_NODE_YOUNG | CT_NODE_MOVING : 0) | (open->is_behind ? CT_NODE_BEHIND : 0);
    }
}

/* From now on the operation is shown as this thread's wait. In a loop of polls, `by` tells which one asks for it. */
static void link_on_host(struct ct_hang_state *state, const struct ct_thread_end *thread, const struct ct_await *by,
                         struct ct_open *open)
{
    if (open->node != CT_NO_NODE)
        return;
    struct ct_operation operation = open->place.operation;
    open->place = thread->place;
    open->place.operation = operation;
    if (by != NULL) {
        open->place.function = by->function;
        open->place.site = by->site;
    }
    open->node = add_node(state, CT_NODE_OPERATION, &open->place);
    node_at(state, open->node)->instance = open->instance;
    ct_hang_link_operation(state, open);
    /* A loop of polls may give up at any time. */
    if (thread->place.kind == CT_PLACE_POLLING)
        node_at(state, open->node)->flags &= ~(uint32_t)CT_NODE_FIRM;
    node_at(state, open->node)->flags |= CT_NODE_WAITS;
    set_age(state, open->node, ct_hang_thread_is_moving(state, thread));
}

/* Probes, and whatever a journal with holes awaits, are not among the operations that the pass left open. */
static struct ct_open *open_for(struct ct_hang_state *state, struct ct_process_end *end,
                                const struct ct_thread_end *thread, const struct ct_await *await)
{
    const struct ct_operation *awaited = &await->operation;
    struct ct_open *open = ct_hang_find_open(end, awaited->id);
    bool is_probe = await->function->op == CT_OP_PROBE || await->function->op == CT_OP_MATCH;
    if (open != NULL || awaited->comm == NULL ||
        (!is_probe && ct_hang_is_whole(state, thread->place.process, awaited->comm->library)))
        return open;
    open = ct_hang_new_open(&(struct ct_endpoint){.location = thread->place.thread, .operation = *awaited});
    /* A run of polls may not show all that it asks for. */
    if (is_probe && thread->place.kind == CT_PLACE_POLLING)
        open->place.operation.peer = CT_PEER_ANY;
    arrput(state->probes, open);
    return open;
}

static void wait_for(struct ct_hang_state *state, struct ct_thread_end *thread, const struct ct_open *open)
{
    /* Of a loop that both probes and tests, the request tells more. */
    bool is_first = node_at(state, thread->node)->needs == NULL;
    if (is_first || (thread->place.operation.op == CT_OP_PROBE && open->place.operation.op != CT_OP_PROBE))
        thread->place.operation = open->place.operation;
    thread->place.other_operations += !is_first;
    for (size_t i = 0; thread->place.operation.id == open->place.operation.id && i < arrlenu(thread->awaits); i++) {
        if (thread->awaits[i].operation.id == open->place.operation.id) {
            thread->place.function = thread->awaits[i].function;
            thread->place.site = thread->awaits[i].site;
            break;
        }
    }
    ct_graph_link(&state->graph, thread->node, open->node);
}

static void link_awaits(struct ct_hang_state *state, struct ct_process_end *end, struct ct_thread_end *thread)
{
    bool one_is_enough = thread->place.kind == CT_PLACE_POLLING || (thread->place.function->flags & CT_FLAG_ANY);
    struct ct_open **unmet = NULL;
    struct ct_open *met = NULL;
    size_t count = arrlenu(thread->awaits);
    for (size_t i = 0; i < count; i++) {
        struct ct_open *open = open_for(state, end, thread, &thread->awaits[i]);
        /* Several polls of one loop may ask for the same request. */
        if (open != NULL && open->place.kind == CT_PLACE_POLLING && open->place.thread == thread->place.thread)
            continue;
        if (open != NULL)
            link_on_host(state, thread, &thread->awaits[i], open);
        if (open != NULL && needs_others(state, open))
            arrput(unmet, open);
        else if (open != NULL)
            met = open;
    }
    if (thread->place.kind == CT_PLACE_CALL && one_is_enough && arrlenu(unmet) < count)
        arrfree(unmet);
    for (size_t i = 0; i < arrlenu(unmet); i++)
        wait_for(state, thread, unmet[i]);
    if (unmet == NULL && met != NULL)
        wait_for(state, thread, met);
    node_at(state, thread->node)->flags |= one_is_enough && unmet != NULL ? CT_NODE_ANY : 0;
    arrfree(unmet);
}

/* The library that it waits in does not say for whom, and device code or a plain store may end the wait at any time. */
static void link_value_wait(struct ct_hang_state *state, struct ct_thread_end *thread, const struct ct_comm *comm)
{
    ct_graph_link(&state->graph, thread->node, ct_hang_need_anyone(state, comm));
    node_at(state, thread->node)->flags |= CT_NODE_SOFT | CT_NODE_WAITS;
}

/* The loop may be polling any of the process's requests in turn. */
static void link_polls(struct ct_hang_state *state, struct ct_process_end *end, struct ct_thread_end *thread)
{
    link_awaits(state, end, thread);
    for (size_t i = 0; (node_at(state, thread->node)->flags & CT_NODE_ANY) && i < arrlenu(end->opens); i++) {
        struct ct_open *open = end->opens[i];
        if (open->node != CT_NO_NODE || !(open->place.operation.flags & CT_FLAG_NONBLOCKING))
            continue;
        link_on_host(state, thread, NULL, open);
        if (needs_others(state, open))
            ct_graph_link(&state->graph, thread->node, open->node);
    }
    /* A loop that keeps looking at a window waits for a value in it, or for the end of an epoch. */
    for (size_t i = 0; i < arrlenu(thread->awaits); i++) {
        const struct ct_operation *awaited = &thread->awaits[i].operation;
        if (ct_rule_is_one_sided(awaited) && awaited->op != CT_OP_WAIT_VALUE &&
            ct_hang_find_open(end, awaited->id) == NULL) {
            link_value_wait(state, thread, awaited->comm);
            node_at(state, thread->node)->flags |= CT_NODE_ANY;
            break;
        }
    }
    int64_t length = thread->poll_end - thread->place.since;
    bool is_tight = thread->poll_inside >= length / 4 ||
                    (uint64_t)(length - thread->poll_inside) / TIGHT_POLL_GAP_NS <= thread->poll_count;
    node_at(state, thread->node)->flags |= is_tight ? 0 : CT_NODE_SOFT;
}

static bool surely_waits_for(const struct ct_thread_end *thread, const struct ct_open *open)
{
    const struct ct_hang_place *place = &thread->place;
    if (place->kind != CT_PLACE_CALL)
        return false;
    if (place->function->library != CT_LIBRARY_CUDA)
        return open->call == thread->call;
    if (place->function->traits & CT_TRAIT_AWAITS_DEVICE)
        return true;
    return (place->function->traits & CT_TRAIT_AWAITS_STREAM) && place->operation.function != NULL &&
           place->operation.stream == open->place.operation.stream;
}

/* Events tie streams together unseen, and a thread may spin on a query that is not recorded. So a thread that does not
 * surely wait for a stream operation may still wait for any. */
static void link_streams(struct ct_hang_state *state, const struct ct_process_end *end, struct ct_thread_end *thread)
{
    for (int is_sure = 1; is_sure >= 0 && node_at(state, thread->node)->needs == NULL; is_sure--) {
        for (size_t i = 0; i < arrlenu(end->opens); i++) {
            const struct ct_open *open = end->opens[i];
            if (open->place.kind != CT_PLACE_STREAM || open->place.stage == CT_STAGE_ABORTED ||
                (is_sure ? !surely_waits_for(thread, open) : open->head != NULL))
                continue;
            ct_graph_link(&state->graph, thread->node, open->node);
            node_at(state, thread->node)->flags |= is_sure ? 0 : CT_NODE_SOFT;
        }
    }
}

static void link_thread(struct ct_hang_state *state, struct ct_process_end *end, struct ct_thread_end *thread)
{
    const struct ct_hang_place *place = &thread->place;
    if (thread->implied != NULL) {
        ct_hang_link_instance(state, thread->implied);
        ct_graph_link(&state->graph, thread->node, thread->implied->all);
        node_at(state, thread->node)->instance = thread->implied;
        node_at(state, thread->node)->flags |= CT_NODE_WAITS;
    } else if (place->kind == CT_PLACE_POLLING) {
        link_polls(state, end, thread);
    } else if (place->kind == CT_PLACE_CALL && place->operation.op == CT_OP_WAIT_VALUE &&
               place->operation.phase == CT_PHASE_WHOLE && place->operation.comm != NULL) {
        link_value_wait(state, thread, place->operation.comm);
    } else if (place->kind == CT_PLACE_CALL && ct_hang_starts_mpi(place) &&
               ct_hang_need_newcomers(state) != CT_NO_NODE) {
        ct_graph_link(&state->graph, thread->node, state->newcomers);
        node_at(state, thread->node)->flags |= CT_NODE_WAITS;
    } else if (!ct_hang_works_alone(place) && place->operation.phase != CT_PHASE_ENQUEUE &&
               !ct_hang_link_window_wait(state, thread)) {
        link_awaits(state, end, thread);
    }
    if (ct_hang_works_alone(place) || place->function->library != CT_LIBRARY_MPI)
        link_streams(state, end, thread);

    struct ct_node *node = node_at(state, thread->node);
    if ((node->flags & CT_NODE_ANY) && arrlen(node->needs) > 1)
        node->flags |= CT_NODE_VAGUE;
    /* A thread that makes one short call after another is as often found inside one as between two. */
    bool is_passing = place->kind == CT_PLACE_CALL && place->duration < PASSING_CALL_NS;
    if (node->needs == NULL && (ct_hang_works_alone(place) || is_passing))
        node->kind = place->process->incomplete != 0 ? CT_NODE_UNSEEN : CT_NODE_LATE;
    else if (node->needs == NULL)
        node->flags |= CT_NODE_WAITS;
}

static void add_nodes(struct ct_hang_state *state, struct ct_process_end *end)
{
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        struct ct_thread_end *thread = &end->threads[i];
        if (thread->place.thread == NULL)
            continue;
        thread->node = add_node(state, CT_NODE_THREAD, &thread->place);
        bool is_moving = ct_hang_thread_is_moving(state, thread) ||
                         (ct_hang_works_alone(&thread->place) && ct_hang_gpu_is_moving(state, thread->place.process));
        node_at(state, thread->node)->flags |= is_moving ? CT_NODE_MOVING : 0;
    }
    for (size_t i = 0; i < arrlenu(end->opens); i++) {
        struct ct_open *open = end->opens[i];
        if (open->place.kind == CT_PLACE_STREAM) {
            open->node = add_node(state, CT_NODE_OPERATION, &open->place);
            node_at(state, open->node)->instance = open->instance;
        }
    }
}

static void link_streams_of(struct ct_hang_state *state, struct ct_process_end *end)
{
    for (size_t i = 0; i < arrlenu(end->opens); i++) {
        if (end->opens[i]->place.kind == CT_PLACE_STREAM)
            link_on_stream(state, end->opens[i]);
    }
}

/* Threads that block go first, so that those which poll do not take their requests. */
static void link_threads_of(struct ct_hang_state *state, struct ct_process_end *end)
{
    for (int polls = 0; polls <= 1; polls++) {
        for (size_t i = 0; i < arrlenu(end->threads); i++) {
            struct ct_thread_end *thread = &end->threads[i];
            if (thread->place.thread == NULL || (thread->place.kind == CT_PLACE_POLLING) != polls)
                continue;
            link_thread(state, end, thread);
            bool is_firm =
                thread->place.kind == CT_PLACE_CALL && !(node_at(state, thread->node)->flags & CT_NODE_WAITS);
            node_at(state, thread->node)->flags |= is_firm ? CT_NODE_FIRM : 0;
            set_age(state, thread->node, false);
        }
    }
}

void ct_hang_build_graph(struct ct_hang_state *state)
{
    for (size_t i = 0; i < state->info->process_count; i++)
        add_nodes(state, &state->processes[i]);
    for (size_t i = 0; i < state->info->process_count; i++) {
        link_streams_of(state, &state->processes[i]);
        /* A thread that was still in a call when its process exited is held up by nobody. */
        if (state->hang->ranks[state->info->processes[i].rank].fate != CT_FATE_EXITED)
            link_threads_of(state, &state->processes[i]);
    }
    for (size_t i = 0; i < state->info->comm_count; i++) {
        if (arrlen(state->comms[i].instances) > 0)
            ct_hang_link_instance(state, state->comms[i].instances[0]);
    }
}
