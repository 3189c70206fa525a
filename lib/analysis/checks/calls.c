#include "lib/analysis/checks/calls.h"

#include <inttypes.h>

#include "lib/model/rules.h"

/* Checks that rest on the absence of a call need all of them. */
static bool has_all_calls(const struct ct_process *process)
{
    return !process->is_filtered && process->kept_from == 0;
}

static void note_invalid(struct ct_notes *notes, struct ct_occurrence seen, const struct ct_misuse *misuse,
                         bool has_begun)
{
    char text[96];
    if (misuse->kind == CT_MISUSE_NO_SUCH_OBJECT && !has_begun)
        ct_notes_add(notes, seen, "rank %d calls it before MPI_Init", seen.process->rank);
    else if (ct_rule_word_refusal(misuse, text, sizeof text))
        ct_notes_add(notes, seen, "rank %d %s", seen.process->rank, text);
}

static void note_misuse(const struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_event *call,
                        const struct ct_misuse *misuse)
{
    struct ct_occurrence seen = ct_occurrence_at_call(CT_SUSPICION_INVALID_ARGUMENT, call);
    int32_t rank = seen.process->rank;
    const char *other = misuse->function ? misuse->function->name : "an earlier call";
    switch (misuse->kind) {
    case CT_MISUSE_CHANGED_BUFFER:
        seen.suspicion = CT_SUSPICION_CHANGED_BUFFER;
        ct_notes_add(notes, seen, "rank %d has already changed the data that it gave to %s", rank, other);
        break;
    case CT_MISUSE_SHARED_BUFFER:
        seen.suspicion = CT_SUSPICION_SHARED_BUFFER;
        ct_notes_add(notes, seen, "rank %d passes memory that %s is still using", rank, other);
        break;
    case CT_MISUSE_TRANSFER_SIZE:
        seen.suspicion = CT_SUSPICION_SIZE_MISMATCH;
        ct_notes_add(notes, seen, "rank %d moves %" PRIu64 " bytes into room for %" PRIu64, rank, misuse->words[0],
                     misuse->words[1]);
        break;
    case CT_MISUSE_TRANSFER_TYPE:
        seen.suspicion = CT_SUSPICION_TYPE_MISMATCH;
        ct_notes_add(notes, seen, "rank %d has %s at the origin and %s at the target", rank,
                     ct_signature_label((uint32_t)misuse->words[0]), ct_signature_label((uint32_t)misuse->words[1]));
        break;
    case CT_MISUSE_UNFREED_REQUEST:
        seen = (struct ct_occurrence){CT_SUSPICION_UNFREED_REQUESTS,
                                      seen.process,
                                      misuse->function,
                                      NULL,
                                      misuse->site,
                                      seen.id,
                                      seen.time,
                                      1,
                                      .ns = 0};
        if (has_all_calls(seen.process) && checked->open_inits <= 1)
            ct_notes_add(notes, seen, "rank %d still holds the request at %s", rank, call->region->name);
        break;
    default:
        note_invalid(notes, seen, misuse, checked->init.process != NULL || !has_all_calls(seen.process));
    }
}

static void read_irregular(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_event *call,
                           bool is_selected)
{
    checked->conduct.was_cut |= (call->flags & CT_EVENT_CUT_SHORT) != 0;
    checked->conduct.is_stuck |= (call->flags & CT_EVENT_CUT_SHORT) && call->inside >= CT_IN_FLIGHT_NS;
    for (uint32_t i = 0; is_selected && i < call->misuse_count; i++)
        note_misuse(checked, notes, call, &call->misuses[i]);
    if (is_selected && (call->flags & CT_EVENT_FAILED)) {
        struct ct_occurrence seen = ct_occurrence_at_call(CT_SUSPICION_FAILED, call);
        seen.ns = call->inside;
        ct_notes_add(notes, seen, "it returned an error on rank %d", seen.process->rank);
    }
}

static void read_control(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_event *call,
                         bool is_selected)
{
    enum ct_op op = call->region->op;
    if (call->region->library != CT_LIBRARY_MPI || call->calls == 0)
        return;
    checked->conduct.was_cut |= op == CT_OP_ABORT;
    if (op == CT_OP_INIT && checked->open_inits++ == 0) {
        checked->init = ct_occurrence_at_call(CT_SUSPICION_NEVER_FINALIZED, call);
        checked->init.count = is_selected;
    } else if (op == CT_OP_FINALIZE && --checked->open_inits == 0 && !(call->flags & CT_EVENT_INTERRUPTED) &&
               ct_rule_is_whole(call->location->process, CT_LIBRARY_MPI)) {
        ct_holdings_close_windows(&checked->holdings, notes);
    }
}

static void check_own_blocks(struct ct_notes *notes, const struct ct_event *call, const struct ct_operation *operation)
{
    const struct ct_process *process = call->location->process;
    enum ct_argument argument = ct_rule_contradicts_itself(operation);
    if (argument == CT_ARGUMENT_COUNT)
        ct_notes_add(notes, ct_occurrence_at_operation(CT_SUSPICION_SIZE_MISMATCH, process, operation, call->inside),
                     "rank %d sends %" PRIu64 " bytes to each rank, but expects %" PRIu64 " from each", process->rank,
                     operation->send_block, operation->recv_block);
    else if (argument == CT_ARGUMENT_TYPE)
        ct_notes_add(notes, ct_occurrence_at_operation(CT_SUSPICION_TYPE_MISMATCH, process, operation, call->inside),
                     "rank %d sends %s, but expects %s", process->rank, ct_signature_label(operation->signature),
                     ct_signature_label(operation->recv_signature));
}

/* A program may start MPI only because a library of its does. So the launcher is wrong only if the world is used. */
static void check_launcher(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_process *process,
                           const struct ct_operation *operation)
{
    if (operation->comm == NULL || !(operation->comm->flags & CT_OBJECT_WORLD) || ct_rule_leaves(operation))
        return;
    checked->may_be_alone = false;
    ct_notes_add(notes, ct_occurrence_at_operation(CT_SUSPICION_WRONG_LAUNCHER, process, operation, 0),
                 "MPI_COMM_WORLD has one member, though the launcher started %d processes", process->launched_count);
}

CT_INLINE void read_mpi(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_event *call,
                        const struct ct_operation *operation, bool is_selected)
{
    const struct ct_process *process = call->location->process;
    if (CT_UNLIKELY(checked->may_be_alone) && is_selected)
        check_launcher(checked, notes, process, operation);
    if (operation->op == CT_OP_SEND || operation->op == CT_OP_RECV)
        return;
    if (operation->is_doubtful)
        ct_holdings_free(&checked->holdings);
    else if (has_all_calls(process) && ct_op_class(operation->op) != CT_CLASS_COLLECTIVE)
        ct_holdings_read(&checked->holdings, notes, process, operation, is_selected);
}

CT_INLINE void check_call(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_event *call,
                          bool is_selected)
{
    if (CT_UNLIKELY((call->flags & (CT_EVENT_FAILED | CT_EVENT_CUT_SHORT)) || call->misuse_count > 0))
        read_irregular(checked, notes, call, is_selected);
    if (CT_UNLIKELY(call->region->op <= CT_OP_ABORT))
        read_control(checked, notes, call, is_selected);
    bool is_mpi = call->region->library == CT_LIBRARY_MPI;
    if (CT_UNLIKELY(call->location != checked->thread) && is_mpi && call->operation_count > 0) {
        checked->conduct.has_threads |= checked->thread != NULL;
        checked->thread = call->location;
    }
    for (uint32_t i = 0; i < call->operation_count; i++) {
        const struct ct_operation *operation = &call->operations[i];
        if (is_selected)
            ct_floods_read(notes, &checked->bursts, call, operation);
        if (operation->phase != CT_PHASE_WHOLE && operation->phase != CT_PHASE_POST)
            continue;
        if (is_selected && (operation->flags & CT_FLAG_COLLECTIVE))
            check_own_blocks(notes, call, operation);
        if (is_mpi)
            read_mpi(checked, notes, call, operation, is_selected);
    }
}

void ct_check_calls(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_batch *batch)
{
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        if (event->kind == CT_EVENT_CALL)
            check_call(checked, notes, event, batch->is_selected);
}

void ct_check_process_end(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_process *process)
{
    if (ct_rule_is_whole(process, CT_LIBRARY_MPI) && has_all_calls(process)) {
        ct_holdings_count_leaks(&checked->holdings, notes);
        if (checked->open_inits > 0 && checked->init.count > 0 && process->state == CT_PROCESS_EXITED &&
            !checked->conduct.was_cut)
            ct_notes_add(notes, checked->init, "rank %d started MPI and never ended it", process->rank);
    }
    ct_checked_process_free(checked);
}

void ct_checked_process_free(struct ct_checked_process *checked)
{
    arrfree(checked->bursts);
    ct_holdings_free(&checked->holdings);
    *checked = (struct ct_checked_process){.conduct = checked->conduct};
}
