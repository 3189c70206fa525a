/* What an operation needs of other ranks, as nodes of the graph. */
#include "lib/analysis/hang/state.h"

#define COMMUNICATING (1U << CT_LIBRARY_MPI | 1U << CT_LIBRARY_NCCL | 1U << CT_LIBRARY_NVSHMEM)

static uint32_t add_leaf(struct ct_hang_state *state, enum ct_node_kind kind, int32_t rank,
                         const struct ct_hang_place *place)
{
    return ct_graph_add(&state->graph, (struct ct_node){.kind = kind, .rank = rank, .place = place});
}

/* The threads that could make the next call of a library: those that have called it, else any that communicates. */
static uint32_t capable_threads(const struct ct_process_end *end, enum ct_library library)
{
    uint32_t called = 0;
    for (size_t i = 0; i < arrlenu(end->threads); i++)
        called |= end->threads[i].libraries;
    return called & 1U << library ? 1U << library : called & COMMUNICATING ? COMMUNICATING : called;
}

/* A rank goes on once any of its threads does. An idle thread beside a blocked one may be working, or waiting for that
 * one, so the chain follows the blocked one and proves nothing. */
static uint32_t add_rank(struct ct_hang_state *state, const struct ct_process *process, enum ct_library library)
{
    const struct ct_process_end *end = ct_hang_end_of(state, process);
    uint32_t capable = capable_threads(end, library);
    uint32_t node = ct_graph_add(&state->graph, (struct ct_node){.flags = CT_NODE_ANY, .rank = process->rank});
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        const struct ct_thread_end *thread = &end->threads[i];
        if (thread->place.kind != CT_PLACE_OUTSIDE && (thread->libraries & (capable | COMMUNICATING)))
            ct_graph_link(&state->graph, node, thread->node);
    }
    bool is_blocked = state->graph.nodes[node].needs != NULL;
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        const struct ct_thread_end *thread = &end->threads[i];
        if (thread->place.kind != CT_PLACE_OUTSIDE || !(thread->libraries & capable))
            continue;
        if (!is_blocked || (state->graph.nodes[thread->node].flags & CT_NODE_MOVING))
            ct_graph_link(&state->graph, node, thread->node);
        else
            state->graph.nodes[node].flags |= CT_NODE_SOFT;
    }
    if (state->graph.nodes[node].needs == NULL)
        state->graph.nodes[node].kind = CT_NODE_UNSEEN;
    return node;
}

/* A program may go on with other libraries after MPI_Finalize, but not while it stays in there. */
static bool has_finalized(const struct ct_hang_state *state, const struct ct_process_end *end, enum ct_library library)
{
    return end->finalize.function != NULL &&
           (library == CT_LIBRARY_MPI ||
            (end->finalize.kind == CT_PLACE_CALL && end->finalize.duration >= state->options.patience));
}

static uint32_t need_process(struct ct_hang_state *state, const struct ct_process *process, enum ct_library library)
{
    struct ct_process_end *end = ct_hang_end_of(state, process);
    uint32_t *node = &end->nodes[library];
    enum ct_hang_fate fate = state->hang->ranks[process->rank].fate;
    if (*node != CT_NO_NODE)
        return *node;
    if (has_finalized(state, end, library))
        return *node = add_leaf(state, CT_NODE_GONE, process->rank, &end->finalize);
    if (fate == CT_FATE_EXITED || fate == CT_FATE_FROZEN)
        return *node = add_leaf(state, fate == CT_FATE_EXITED ? CT_NODE_GONE : CT_NODE_LATE, process->rank, NULL);
    return *node = add_rank(state, process, library);
}

uint32_t ct_hang_need_member(struct ct_hang_state *state, const struct ct_comm *comm, uint32_t member)
{
    const struct ct_process *process = comm->members[member].process;
    if (!ct_hang_is_whole(state, process, comm->library))
        return add_leaf(state, CT_NODE_UNSEEN, comm->members[member].rank, NULL);
    const struct ct_hang_place *left = ct_hang_departure(state, comm, member);
    return left != NULL ? add_leaf(state, CT_NODE_GONE, process->rank, left)
                        : need_process(state, process, comm->library);
}

/* Most MPI libraries move data only while a thread is inside them. A member that has done its part, and then stays in
 * its own code, still holds its partners up. CT_NO_NODE if it is inside, or its library needs no such help. */
uint32_t ct_hang_need_progress(struct ct_hang_state *state, const struct ct_comm *comm, uint32_t member)
{
    const struct ct_process *process = comm->members[member].process;
    if (comm->library != CT_LIBRARY_MPI || process == NULL)
        return CT_NO_NODE;
    const struct ct_process_end *end = ct_hang_end_of(state, process);
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        const struct ct_hang_place *place = &end->threads[i].place;
        if (place->kind != CT_PLACE_OUTSIDE && place->function->library == CT_LIBRARY_MPI)
            return CT_NO_NODE;
    }
    return ct_hang_need_member(state, comm, member);
}

/* MPI_Init ends only when every process of the launcher has called it. CT_NO_NODE if all have. */
uint32_t ct_hang_need_newcomers(struct ct_hang_state *state)
{
    bool is_known = state->newcomers != CT_NO_NODE;
    if (!is_known)
        state->newcomers = ct_graph_add(&state->graph, (struct ct_node){.rank = -1});
    for (int32_t rank = 0; !is_known && rank < state->info->rank_count; rank++) {
        const struct ct_process *process = state->hang->ranks[rank].process;
        if (!ct_hang_is_whole(state, process, CT_LIBRARY_MPI) || !ct_hang_end_of(state, process)->uses_mpi)
            ct_graph_link(&state->graph, state->newcomers, add_leaf(state, CT_NODE_UNSEEN, rank, NULL));
    }
    return state->graph.nodes[state->newcomers].needs != NULL ? state->newcomers : CT_NO_NODE;
}

uint32_t ct_hang_need_anyone(struct ct_hang_state *state, const struct ct_comm *comm)
{
    uint32_t *node = &state->comms[comm->index].anyone;
    if (*node != CT_NO_NODE)
        return *node;
    *node = ct_graph_add(&state->graph, (struct ct_node){.flags = CT_NODE_ANY | CT_NODE_VAGUE, .rank = -1});
    for (uint32_t i = 0; i < comm->size; i++)
        ct_graph_link(&state->graph, *node, ct_hang_need_member(state, comm, i));
    return *node;
}

static bool is_frozen(const struct ct_hang_state *state, const struct ct_member *member)
{
    return member->process != NULL && state->hang->ranks[member->rank].fate == CT_FATE_FROZEN;
}

/* CT_NO_NODE if the member has done its part. */
static uint32_t need_arrival(struct ct_hang_state *state, const struct ct_hang_instance *instance, uint32_t member)
{
    const struct ct_comm *comm = instance->shown.comm;
    switch (instance->shown.stages[member]) {
    case CT_STAGE_UNKNOWN:
        return add_leaf(state, CT_NODE_UNSEEN, comm->members[member].rank, NULL);
    case CT_STAGE_ABSENT:
        return ct_hang_need_member(state, comm, member);
    case CT_STAGE_QUEUED:
        return instance->opens[member] != NULL ? instance->opens[member]->node : CT_NO_NODE;
    case CT_STAGE_FINISHED:
        return CT_NO_NODE;
    default:
        return is_frozen(state, &comm->members[member]) ? ct_hang_need_member(state, comm, member) : CT_NO_NODE;
    }
}

static void add_lack(struct ct_hang_state *state, struct ct_hang_instance *instance, uint32_t need)
{
    if (need == CT_NO_NODE)
        return;
    instance->lacking++;
    ct_graph_link(&state->graph, instance->all, need);
    ct_graph_link(&state->graph, instance->some, need);
}

void ct_hang_link_instance(struct ct_hang_state *state, struct ct_hang_instance *instance)
{
    if (instance->all != CT_NO_NODE)
        return;
    enum ct_op op = instance->example.operation.op;
    bool is_sparse = op == CT_OP_NEIGHBOR_ALL_GATHER || op == CT_OP_NEIGHBOR_ALL_TO_ALL;
    struct ct_node node = {.rank = -1, .place = &instance->example, .instance = instance};
    instance->all = ct_graph_add(&state->graph, node);
    node.flags = CT_NODE_ANY | (is_sparse ? CT_NODE_VAGUE : 0);
    instance->some = ct_graph_add(&state->graph, node);
    for (uint32_t i = 0; i < instance->shown.comm->size; i++)
        add_lack(state, instance, need_arrival(state, instance, i));
    /* With a member still to come, those that work meanwhile are not at fault. */
    instance->lacks_only_progress = instance->lacking == 0;
    for (uint32_t i = 0; instance->lacks_only_progress && i < instance->shown.comm->size; i++)
        add_lack(state, instance,
                 instance->opens[i] != NULL ? ct_hang_need_progress(state, instance->shown.comm, i) : CT_NO_NODE);
    instance->arrived = instance->shown.comm->size - instance->lacking;
}

/* Where the library may let a member leave early, only this is sure: it needs one of those that are lacking. */
static uint32_t need_of_collective(struct ct_hang_state *state, const struct ct_open *open, bool *is_firm)
{
    const struct ct_operation *operation = &open->place.operation;
    struct ct_hang_instance *instance = open->instance;
    ct_hang_link_instance(state, instance);
    enum ct_need need = ct_rule_need(operation);
    if (need == CT_NEED_EVERYONE) {
        *is_firm = !instance->lacks_only_progress;
        return instance->all;
    }
    *is_firm = need == CT_NEED_ROOT && instance->shown.stages[operation->peer] == CT_STAGE_ABSENT;
    return *is_firm ? need_arrival(state, instance, (uint32_t)operation->peer) : instance->some;
}

static uint32_t need_of_message(struct ct_hang_state *state, const struct ct_open *open, bool *is_firm)
{
    const struct ct_operation *operation = &open->place.operation;
    const struct ct_comm *comm = operation->comm;
    bool has_peer = (uint32_t)operation->peer < comm->size;
    if (open->partner != NULL && open->partner->place.stage == CT_STAGE_QUEUED)
        return open->partner->node;
    bool is_met = open->is_paired || (open->place.kind != CT_PLACE_STREAM && ct_hang_has_counterpart(state, operation));
    if (is_met && !(has_peer && is_frozen(state, &comm->members[operation->peer])))
        return open->partner != NULL && has_peer ? ct_hang_need_progress(state, comm, (uint32_t)operation->peer)
                                                 : CT_NO_NODE;
    if (operation->op == CT_OP_SEND && (operation->flags & CT_FLAG_BUFFERED))
        return CT_NO_NODE;
    /* An ordinary send waits for its receive only if the library chooses to. */
    *is_firm = !is_met && (operation->op != CT_OP_SEND || (operation->flags & CT_FLAG_SYNCHRONOUS));
    if (has_peer)
        return ct_hang_need_member(state, comm, (uint32_t)operation->peer);
    return operation->peer == CT_PEER_ANY ? ct_hang_need_anyone(state, comm) : CT_NO_NODE;
}

void ct_hang_link_operation(struct ct_hang_state *state, struct ct_open *open)
{
    const struct ct_operation *operation = &open->place.operation;
    bool is_firm = false;
    uint32_t need = CT_NO_NODE;
    if (operation->comm == NULL)
        return;
    if (!ct_hang_is_whole(state, open->place.process, operation->comm->library))
        need = add_leaf(state, CT_NODE_UNSEEN, open->place.process->rank, NULL);
    else if (open->instance != NULL)
        need = need_of_collective(state, open, &is_firm);
    else if (ct_op_class(operation->op) == CT_CLASS_POINT)
        need = need_of_message(state, open, &is_firm);
    if (need != CT_NO_NODE)
        ct_graph_link(&state->graph, open->node, need);
    state->graph.nodes[open->node].flags |= is_firm ? CT_NODE_FIRM : 0;
}
