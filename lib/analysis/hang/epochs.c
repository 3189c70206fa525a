/* Who holds up an epoch of MPI_Win_post, start, complete and wait.
 *
 * Epochs between two members match in order. If rank 0 has exposed its window to rank 1 three times, and rank 1 has
 * completed two accesses to rank 0, then rank 0's wait needs rank 1. Likewise a third access needs a third exposure. */
#include "lib/analysis/hang/state.h"

static struct ct_epochs *find_epochs(const struct ct_process_end *end, const struct ct_comm *window, int32_t peer)
{
    for (size_t i = 0; i < arrlenu(end->epochs); i++) {
        if (end->epochs[i].window == window->index && end->epochs[i].peer == peer)
            return &end->epochs[i];
    }
    return NULL;
}

static void open_epoch(struct ct_process_end *end, const struct ct_operation *operation)
{
    struct ct_epochs *epochs = find_epochs(end, operation->comm, operation->peer);
    if (epochs == NULL) {
        arrput(end->epochs, ((struct ct_epochs){.window = operation->comm->index, .peer = operation->peer}));
        epochs = &arrlast(end->epochs);
    }
    bool exposes = operation->op == CT_OP_EXPOSE_BEGIN;
    ++*(exposes ? &epochs->exposed : &epochs->accessed);
    *(exposes ? &epochs->is_exposing : &epochs->is_accessing) = true;
}

static void close_epoch(struct ct_process_end *end, const struct ct_operation *operation)
{
    for (struct ct_epochs *epochs = end->epochs; epochs != end->epochs + arrlen(end->epochs); epochs++) {
        if (epochs->window != operation->comm->index)
            continue;
        epochs->completed += operation->op == CT_OP_ACCESS_END && epochs->is_accessing;
        *(operation->op == CT_OP_ACCESS_END ? &epochs->is_accessing : &epochs->is_exposing) = false;
    }
}

void ct_hang_take_epoch_call(struct ct_process_end *end, const struct ct_event *call)
{
    for (const struct ct_operation *operation = call->operations; operation != call->operations + call->operation_count;
         operation++) {
        if (operation->comm == NULL || operation->phase == CT_PHASE_AWAIT)
            continue;
        if (operation->op == CT_OP_EXPOSE_BEGIN || operation->op == CT_OP_ACCESS_BEGIN)
            open_epoch(end, operation);
        else if (!(call->flags & CT_EVENT_CUT_SHORT))
            close_epoch(end, operation);
    }
}

/* Counts hold only if the journal was read from its start, and named every group. */
static bool has_true_counts(const struct ct_hang_state *state, const struct ct_process *process,
                            const struct ct_comm *window)
{
    return ct_hang_is_whole(state, process, window->library) && process->kept_from == 0 &&
           find_epochs(ct_hang_end_of(state, process), window, CT_PEER_ANY) == NULL;
}

static bool lags(const struct ct_hang_state *state, const struct ct_operation *operation, const struct ct_epochs *own)
{
    const struct ct_process_end *end = ct_hang_end_of(state, operation->comm->members[own->peer].process);
    const struct ct_epochs none = {0}, *other = find_epochs(end, operation->comm, operation->self);
    other = other != NULL ? other : &none;
    return operation->op == CT_OP_EXPOSE_END ? other->completed < own->exposed : other->exposed < own->accessed;
}

/* An origin that has begun its access and not completed it holds the target up, as the holder of a lock would. */
static uint32_t need_laggard(struct ct_hang_state *state, const struct ct_operation *operation, uint32_t peer)
{
    const struct ct_process *process = operation->comm->members[peer].process;
    const struct ct_epochs *other = find_epochs(ct_hang_end_of(state, process), operation->comm, operation->self);
    uint32_t need = ct_hang_need_member(state, operation->comm, peer);
    if (operation->op != CT_OP_EXPOSE_END || other == NULL || !other->is_accessing)
        return need;
    uint32_t holder = ct_graph_add(&state->graph, (struct ct_node){.flags = CT_NODE_HOLDS, .rank = process->rank});
    ct_graph_link(&state->graph, holder, need);
    return holder;
}

/* One node that needs all of these, or any; CT_NO_NODE for none. It frees the list. */
static uint32_t join(struct ct_hang_state *state, uint32_t *needs, uint32_t flags)
{
    uint32_t node =
        needs != NULL ? ct_graph_add(&state->graph, (struct ct_node){.flags = flags, .rank = -1}) : CT_NO_NODE;
    for (size_t i = 0; i < arrlenu(needs); i++)
        ct_graph_link(&state->graph, node, needs[i]);
    arrfree(needs);
    return node;
}

uint32_t ct_hang_need_of_epoch(struct ct_hang_state *state, const struct ct_process *process,
                               const struct ct_operation *operation)
{
    const struct ct_process_end *end = ct_hang_end_of(state, process);
    const struct ct_comm *window = operation->comm;
    uint32_t *surely = NULL, *perhaps = NULL;
    for (const struct ct_epochs *own = end->epochs; own != end->epochs + arrlen(end->epochs); own++) {
        if (own->window != window->index || !(operation->op == CT_OP_EXPOSE_END ? own->is_exposing : own->is_accessing))
            continue;
        uint32_t peer = (uint32_t)own->peer, need;
        if (peer >= window->size)
            need = ct_hang_need_anyone(state, window);
        else if (!has_true_counts(state, process, window) ||
                 !has_true_counts(state, window->members[peer].process, window))
            need = ct_hang_need_member(state, window, peer);
        else if (!lags(state, operation, own))
            need = ct_hang_need_progress(state, window, peer);
        else {
            arrput(surely, need_laggard(state, operation, peer));
            continue;
        }
        if (need != CT_NO_NODE)
            arrput(perhaps, need);
    }
    if (surely == NULL)
        return join(state, perhaps, CT_NODE_ANY | CT_NODE_VAGUE);
    arrfree(perhaps);
    /* An origin may be held up by one target alone, since the library need not wait for those that it sends nothing. */
    return join(state, surely, operation->op == CT_OP_EXPOSE_END ? 0 : CT_NODE_ANY);
}
