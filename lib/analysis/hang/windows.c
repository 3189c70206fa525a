/* Waits in one-sided communication: for a lock, for the other side of an epoch, and for a value that a loop keeps
 * reading. */
#include "lib/analysis/hang/state.h"

/* Fewer reads of one value are no loop yet. */
#define MIN_SPIN_COUNT 4

static void note_lock(struct ct_process_end *end, const struct ct_event *call)
{
    const struct ct_operation *operation = call->operations;
    if (operation->op == CT_OP_LOCK) {
        arrput(end->locks, ct_hang_place_in(call, CT_PLACE_OUTSIDE));
        return;
    }
    for (size_t i = arrlenu(end->locks); i-- > 0;) {
        if (ct_rule_share_a_target(&end->locks[i].operation, operation))
            arrdelswap(end->locks, i);
    }
}

/* Locks and flushes between the reads belong to the loop. Whatever else the thread does ends it. */
static void note_spin(struct ct_thread_end *thread, const struct ct_event *call)
{
    const struct ct_operation *operation = call->operation_count > 0 ? call->operations : NULL;
    if (operation != NULL && ct_rule_only_looks(operation)) {
        if (thread->spin_count == 0 || thread->spin.site != call->site ||
            !ct_rule_share_a_target(&thread->spin.operation, operation)) {
            thread->spin = ct_hang_place_in(call, CT_PLACE_POLLING);
            thread->spin_count = 0;
        }
        thread->spin_count++;
    } else if (operation == NULL || !ct_rule_is_passive_sync(operation)) {
        thread->spin_count = 0;
    }
}

void ct_hang_take_window_call(struct ct_process_end *end, struct ct_thread_end *thread, const struct ct_event *call)
{
    enum ct_op op = call->region->op;
    if ((op == CT_OP_LOCK || op == CT_OP_UNLOCK) && call->operation_count > 0 && call->operations->comm != NULL &&
        !(call->flags & CT_EVENT_CUT_SHORT))
        note_lock(end, call);
    if (op >= CT_OP_ACCESS_BEGIN && op <= CT_OP_EXPOSE_END)
        ct_hang_take_epoch_call(end, call);
    if (op != CT_OP_OTHER)
        note_spin(thread, call);
}

/* The loop becomes one run of polls, wherever in it the thread is just now. */
void ct_hang_settle_spin(struct ct_thread_end *thread)
{
    if (thread->spin_count < MIN_SPIN_COUNT ||
        (thread->place.kind == CT_PLACE_CALL && thread->place.process->end - thread->place.since > CT_HANG_SECOND))
        return;
    if (thread->place.kind != CT_PLACE_POLLING)
        thread->poll_end = thread->place.since;
    thread->place = thread->spin;
    thread->poll_count = thread->spin_count;
    thread->poll_inside = 0;
    ct_array_clear(thread->awaits);
    arrput(thread->awaits, ((struct ct_await){thread->spin.operation, thread->spin.function, thread->spin.site}));
}

static bool is_window_call(const struct ct_hang_place *place)
{
    return place->kind == CT_PLACE_CALL && ct_rule_is_one_sided(&place->operation) &&
           place->operation.comm->kind == CT_OBJECT_WINDOW;
}

/* MPI may return from a lock at once, and wait for it only in a later transfer, flush or unlock. So a rank that is
 * inside any call on that target may lack the lock itself. */
static bool may_still_ask(const struct ct_process_end *end, const struct ct_operation *lock)
{
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        if (is_window_call(&end->threads[i].place) && ct_rule_share_a_target(&end->threads[i].place.operation, lock))
            return true;
    }
    return false;
}

/* The lock under which the call runs, or that it asks for; NULL if there is none. */
static const struct ct_operation *lock_of(const struct ct_process_end *end, const struct ct_operation *operation)
{
    if (operation->op == CT_OP_LOCK)
        return operation;
    for (size_t i = 0; i < arrlenu(end->locks); i++) {
        if (ct_rule_share_a_target(&end->locks[i].operation, operation))
            return &end->locks[i].operation;
    }
    return NULL;
}

static const struct ct_hang_place *find_conflict(const struct ct_process_end *end, const struct ct_operation *wanted)
{
    for (size_t i = 0; i < arrlenu(end->locks); i++) {
        const struct ct_operation *held = &end->locks[i].operation;
        if (ct_rule_locks_conflict(held, wanted) && !may_still_ask(end, held))
            return &end->locks[i];
    }
    return NULL;
}

/* For the same reason, of several ranks that seem to hold it only one need be in the way. */
static uint32_t need_holders(struct ct_hang_state *state, const struct ct_operation *wanted)
{
    const struct ct_comm *window = wanted->comm;
    uint32_t any = CT_NO_NODE;
    for (uint32_t i = 0; i < window->size; i++) {
        const struct ct_process *process = window->members[i].process;
        const struct ct_hang_place *lock =
            process != NULL ? find_conflict(ct_hang_end_of(state, process), wanted) : NULL;
        if (lock == NULL)
            continue;
        if (any == CT_NO_NODE)
            any = ct_graph_add(&state->graph, (struct ct_node){.flags = CT_NODE_ANY, .rank = -1});
        uint32_t holder =
            ct_graph_add(&state->graph, (struct ct_node){.flags = CT_NODE_HOLDS, .rank = process->rank, .place = lock});
        ct_graph_link(&state->graph, any, holder);
        ct_graph_link(&state->graph, holder, ct_hang_need_member(state, window, i));
    }
    return any;
}

static uint32_t need_of(struct ct_hang_state *state, const struct ct_hang_place *place)
{
    const struct ct_operation *operation = &place->operation;
    const struct ct_operation *lock = lock_of(ct_hang_end_of(state, place->process), operation);
    if (lock == NULL)
        return ct_hang_need_of_epoch(state, place->process, operation);
    uint32_t holders = need_holders(state, lock);
    if (holders != CT_NO_NODE || ct_operation_peer(operation) == NULL)
        return holders;
    return ct_hang_need_progress(state, operation->comm, (uint32_t)operation->peer);
}

bool ct_hang_link_window_wait(struct ct_hang_state *state, struct ct_thread_end *thread)
{
    uint32_t need = is_window_call(&thread->place) ? need_of(state, &thread->place) : CT_NO_NODE;
    if (need == CT_NO_NODE)
        return false;
    ct_graph_link(&state->graph, thread->node, need);
    state->graph.nodes[thread->node].flags |= CT_NODE_WAITS;
    return true;
}
