/* Makes the signs of one process. */
#include "lib/match/signs.h"

#include "lib/match/edges.h"

#define LEAST_WAIT_NS 50000
#define MOST_EPOCHS 256

/* A lock that the process holds, or a target of its MPI_Win_start. */
struct ct_epoch {
    const struct ct_comm *window;
    uint32_t target;
    enum ct_sign ending;
};

/* One call, and where its signs go. */
struct reading {
    struct ct_signer *signer;
    struct ct_edge call;
    struct ct_edge **edges;
};

static uint32_t target_of(const struct ct_operation *operation)
{
    /* Without its group, an epoch still has only one possible partner among two ranks. */
    bool has_group = operation->op == CT_OP_ACCESS_BEGIN || operation->op == CT_OP_EXPOSE_BEGIN;
    int32_t peer =
        has_group && operation->peer < 0 && operation->comm->size == 2 ? 1 - operation->self : operation->peer;
    const struct ct_member *member = ct_activity_member(operation->comm, peer);
    return member != NULL && member->process != NULL ? member->process->index : CT_SIGN_FOR_ALL;
}

/* What sets another free counts from the begin of its call, since the other may return before this call does. It has
 * been owed `since` that time. */
static void give_owed(const struct reading *reading, unsigned signs, uint32_t target, int64_t since)
{
    struct ct_edge sign = reading->call;
    sign.begin = since;
    sign.end = sign.call_begin;
    sign.reason = (uint8_t)signs;
    sign.last = target;
    arrput(*reading->edges, sign);
}

static void give(const struct reading *reading, unsigned signs, uint32_t target)
{
    give_owed(reading, signs, target, 0);
}

static void give_if_long(struct ct_edge call, struct ct_edge **edges)
{
    if (call.end - call.call_begin >= LEAST_WAIT_NS)
        arrput(*edges, call);
}

static void begin_epoch(const struct reading *reading, uint32_t target, enum ct_sign ending)
{
    if (arrlenu(reading->signer->epochs) < MOST_EPOCHS)
        arrput(reading->signer->epochs, ((struct ct_epoch){reading->call.place.comm, target, ending}));
}

static bool covers(const struct ct_epoch *epoch, const struct ct_comm *window, uint32_t target)
{
    return epoch->window == window && (target == CT_SIGN_FOR_ALL || epoch->target == target);
}

static void end_epochs(const struct reading *reading, uint32_t target)
{
    struct ct_epoch *epochs = reading->signer->epochs;
    for (size_t i = arrlenu(epochs); i-- > 0;) {
        if (covers(&epochs[i], reading->call.place.comm, target)) {
            give(reading, epochs[i].ending | CT_SIGN_WRITES, epochs[i].target);
            arrdelswap(epochs, i);
        }
    }
}

/* A library may take a lock, or wait for a post, in any call from the one that opens the epoch to the one that ends it.
 */
static unsigned hindrances(const struct reading *reading, uint32_t target)
{
    unsigned signs = CT_SIGN_UNLOCKS_EXCLUSIVE | CT_SIGN_POSTS | CT_SIGN_RETURNS;
    for (size_t i = 0; i < arrlenu(reading->signer->epochs); i++) {
        const struct ct_epoch *epoch = &reading->signer->epochs[i];
        if (covers(epoch, reading->call.place.comm, target) && epoch->ending == CT_SIGN_UNLOCKS_EXCLUSIVE)
            signs |= CT_SIGN_UNLOCKS_SHARED;
    }
    return signs;
}

static void give_for_operation(const struct reading *reading, const struct ct_operation *operation)
{
    struct ct_signer *signer = reading->signer;
    uint32_t target = target_of(operation);
    if (operation->op == CT_OP_LOCK) {
        begin_epoch(reading, target,
                    operation->flags & CT_FLAG_EXCLUSIVE ? CT_SIGN_UNLOCKS_EXCLUSIVE : CT_SIGN_UNLOCKS_SHARED);
    } else if (operation->op == CT_OP_ACCESS_BEGIN) {
        begin_epoch(reading, target, CT_SIGN_COMPLETES);
    } else if (operation->op == CT_OP_EXPOSE_BEGIN) {
        give(reading, CT_SIGN_POSTS, target);
    } else if (ct_op_class(operation->op) == CT_CLASS_RMA) {
        signer->last_window = operation->comm;
        signer->last_target = target;
        if (operation->op != CT_OP_GET)
            give(reading, CT_SIGN_WRITES, target);
    }
}

static void read_call(struct reading *reading, const struct ct_event *call)
{
    const struct ct_operation *first = call->operations;
    for (uint32_t i = 0; i < call->operation_count; i++)
        give_for_operation(reading, &call->operations[i]);

    uint32_t target = target_of(first);
    struct ct_edge wait = reading->call;
    wait.last = target;
    wait.reason = CT_SIGN_AWAITED | (first->op == CT_OP_EXPOSE_END ? CT_SIGN_COMPLETES : hindrances(reading, target));
    /* Locking all needs everyone. Any other call for all is taken to be for the target of the last transfer. */
    if (target == CT_SIGN_FOR_ALL && first->op != CT_OP_LOCK) {
        bool has_target = reading->signer->last_window == first->comm;
        wait.last = has_target ? reading->signer->last_target : wait.waiter.process;
    }
    if (first->op != CT_OP_EXPOSE_BEGIN)
        give_if_long(wait, reading->edges);
    if (first->op == CT_OP_UNLOCK || first->op == CT_OP_ACCESS_END)
        end_epochs(reading, target);
}

/* Repeating MPI_Win_sync or a flush serves only to look at the window, so the time between those is waiting too.
 * Between calls of MPI_Win_test a thread may work. Returns whether the call belongs to such a run. */
static bool follow_spin(struct reading *reading, const struct ct_event *call, const struct ct_operation *first)
{
    struct ct_edge *spin = &reading->signer->spin;
    bool looks = first != NULL && (first->op == CT_OP_ORDER || first->op == CT_OP_FLUSH);
    bool tests = first != NULL && first->op == CT_OP_EXPOSE_END;
    if (spin->reason != 0 && spin->waiter.location != reading->call.waiter.location)
        return false;
    if (spin->reason != 0 && !(spin->reason & CT_SIGN_WRITES ? looks : tests)) {
        give_if_long(*spin, reading->edges);
        spin->reason = 0;
    }
    if (spin->reason == 0 && (looks || tests) && first->phase == CT_PHASE_AWAIT) {
        *spin = reading->call;
        spin->end = spin->begin;
        spin->reason = CT_SIGN_AWAITED | (looks ? CT_SIGN_WRITES : CT_SIGN_COMPLETES);
    }
    if (spin->reason == 0)
        return false;
    spin->begin += tests ? call->end - spin->end - call->inside : 0;
    spin->end = call->end;
    return true;
}

void ct_signer_read(struct ct_signer *signer, const struct ct_watches *watches, const struct ct_event *call,
                    bool is_selected, struct ct_edge **edges)
{
    struct reading reading = {signer, ct_edge_of_event(call, is_selected, CT_EDGE_SIGN), edges};
    if (watches->absence.end == call->begin && !(call->location->process->incomplete & 1U << CT_LIBRARY_MPI)) {
        give_owed(&reading, CT_SIGN_RETURNS, reading.call.waiter.process, watches->absence.begin);
        give_owed(&reading, CT_SIGN_RETURNS, CT_SIGN_FOR_ALL, watches->absence.begin);
    }

    const struct ct_operation *first = call->operation_count > 0 ? call->operations : NULL;
    enum ct_op_class op_class = ct_op_class(call->region->op);
    if (first != NULL &&
        (first->comm == NULL || (first->flags & CT_FLAG_COLLECTIVE) || (call->flags & CT_EVENT_CUT_SHORT) ||
         (op_class != CT_CLASS_RMA && op_class != CT_CLASS_RMA_SYNC)))
        first = NULL;
    reading.call.place.comm = first != NULL ? first->comm : NULL;
    if (!follow_spin(&reading, call, first) && first != NULL)
        read_call(&reading, call);
}

void ct_signer_free(struct ct_signer *signer)
{
    if (signer != NULL)
        arrfree(signer->epochs);
    free(signer);
}
