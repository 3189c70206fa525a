/* Follows each thread's calls, groups and launches, and puts every queued operation on a launch. */
#include "lib/resolve/gpu/state.h"

struct ct_gpu_thread *ct_gpu_thread(struct ct_gpu_stage *stage, const struct ct_location *location)
{
    while (arrlenu(stage->threads) <= location->index)
        arrput(stage->threads, NULL);
    struct ct_gpu_thread **thread = &stage->threads[location->index];
    if (*thread == NULL)
        *thread = ct_memory_allocate(1, sizeof **thread);
    return *thread;
}

/* Takes over the reference to a launch or node that its thread has just made. */
void ct_gpu_add_launch(struct ct_gpu_stage *stage, struct ct_launch *launch)
{
    struct ct_gpu_thread *thread = ct_gpu_thread(stage, launch->cause.location);
    ct_launch_drop(stage, thread->newest);
    thread->newest = launch;
    if (launch->cause.call != 0) {
        launch->open_call = thread;
        arrput(thread->launches, ct_launch_hold(launch));
    } else if (launch->kind == CT_LAUNCH_KERNEL) {
        ct_gpu_claim(stage, launch);
    }
}

void ct_gpu_note_launch(struct ct_gpu_stage *stage, const uint64_t *word, const struct ct_cause *origin)
{
    struct ct_gpu_thread *thread = ct_gpu_thread(stage, origin->location);
    struct ct_launch *launch = ct_launch_new(stage, CT_ROLE_LAUNCH, origin);
    launch->kind = (uint8_t)word[1];
    launch->stream = word[2];
    launch->device = (uint32_t)word[4];
    launch->is_untimed = word[5] != 0;
    if (launch->kind == CT_LAUNCH_KERNEL) {
        ct_ledger_tie(stage->ledger, launch->unit, thread->next_context != 0 ? thread->announcement_unit : 0);
        launch->context = thread->next_context;
        thread->next_context = 0;
    }
    ct_launch_index(stage, launch, word[0], 0);
    if (launch->kind == CT_LAUNCH_GRAPH)
        ct_gpu_launch_graph(stage, launch, word[3]);
    if (launch->is_untimed)
        ct_launch_forget(stage, launch);
    ct_gpu_add_launch(stage, launch);
}

static bool is_captured(const struct ct_run *run)
{
    return (run->operation.flags & CT_FLAG_CAPTURED) != 0;
}

/* Whether a launch or the plugin's times may still come for a run that its call did not launch. */
static bool may_launch_later(const struct ct_gpu_stage *stage, const struct ct_run *run)
{
    return ct_run_needs_nccl_kernel(run) &&
           (stage->has_cupti || (stage->has_task_times && run->ticket != 0 && !is_captured(run)));
}

/* Runs that one kernel would have carried share a stand-in, so that they make one event. */
static struct ct_launch *stand_in_for(struct ct_gpu_stage *stage, const struct ct_run *run, struct ct_launch ***made)
{
    for (size_t i = 0; i < arrlenu(*made); i++) {
        const struct ct_operation *other = &(*made)[i]->runs[0]->operation;
        if (other->comm == run->operation.comm && other->self == run->operation.self)
            return (*made)[i];
    }
    struct ct_launch *launch = ct_launch_stand_in(stage, run);
    arrput(*made, launch);
    return launch;
}

/* `flags` is CT_EVENT_NOT_STARTED if whatever is not among `launches` was never launched. */
static void place_batch(struct ct_gpu_stage *stage, struct ct_run **batch, struct ct_launch **launches, uint32_t flags)
{
    struct ct_launch **stand_ins = NULL;
    for (size_t i = 0; i < arrlenu(batch); i++) {
        struct ct_run *run = batch[i];
        run->is_submitted = true;
        if (is_captured(run) && run->launch != NULL && run->launch->role != CT_ROLE_NODE)
            ct_run_move(stage, run, NULL);
        if (run->launch == NULL)
            ct_run_move(stage, run, ct_gpu_choose(stage, run, batch, launches));
        if (run->launch != NULL && run->launch->kind == CT_LAUNCH_COPY && ct_run_needs_nccl_kernel(run))
            ct_gpu_join_copies(stage, run->launch, launches);
        if (run->launch == NULL && (!is_captured(run) || may_launch_later(stage, run)))
            ct_run_move(stage, run, stand_in_for(stage, run, &stand_ins));
    }
    for (size_t i = 0; i < arrlenu(stand_ins); i++) {
        if (flags == 0 && may_launch_later(stage, stand_ins[i]->runs[0]))
            ct_gpu_await_launch(stage, stand_ins[i]);
        else
            ct_gpu_retire(stage, stand_ins[i], flags);
        ct_launch_drop(stage, stand_ins[i]);
    }
    arrfree(stand_ins);
}

static void set_cause(struct ct_run *run, const struct ct_event *call)
{
    run->cause = (struct ct_cause){call->location, call->begin, call->id, call->region, call->site, call->range};
    run->call_end = call->flags & CT_EVENT_CUT_SHORT ? call->begin : call->end;
}

/* Empties `batch`. */
static void submit(struct ct_gpu_stage *stage, struct ct_gpu_thread *thread, const struct ct_event *call,
                   struct ct_run ***batch)
{
    for (size_t i = 0; i < arrlenu(*batch); i++)
        set_cause((*batch)[i], call);
    bool never_returned = (call->flags & CT_EVENT_CUT_SHORT) != 0;
    bool launches_are_seen = stage->has_cupti || (stage->has_task_times && (*batch)[0]->ticket != 0);
    place_batch(stage, *batch, thread->launches, never_returned && launches_are_seen ? CT_EVENT_NOT_STARTED : 0);
    ct_runs_drop(stage, batch);
}

static struct ct_run *describe(struct ct_gpu_stage *stage, struct ct_gpu_thread *thread, struct ct_operation *operation)
{
    struct ct_run *run = thread->ticketed != NULL ? thread->ticketed : ct_run_new();
    thread->ticketed = NULL;
    run->unit = ct_ledger_current(stage->ledger);
    if (!(operation->flags & CT_FLAG_CAPTURED))
        ct_reading_number(stage->reading, operation);

    const struct ct_operation planned = run->operation;
    run->operation = *operation;
    run->operation.phase = CT_PHASE_WHOLE;
    run->operation.algorithm = planned.algorithm;
    run->operation.protocol = planned.protocol;
    run->operation.channels = planned.channels;
    if (operation->blas != NULL) {
        run->blas = *operation->blas;
        run->operation.blas = &run->blas;
    }
    run->is_described = true;
    if (is_captured(run))
        ct_gpu_keep_captured(stage, run);
    return run;
}

static void follow_group(struct ct_gpu_stage *stage, struct ct_gpu_thread *thread, const struct ct_event *call)
{
    enum ct_op op = call->region->op;
    /* A checkpoint carries a group whole or not at all. */
    if (thread->group_depth == 0 || arrlenu(thread->group) >= CT_GPU_MAX_WORK)
        thread->group_unit = ct_ledger_current(stage->ledger);
    else if (op != CT_OP_OTHER)
        ct_ledger_tie(stage->ledger, thread->group_unit, ct_ledger_current(stage->ledger));
    if (op == CT_OP_GROUP_START) {
        thread->group_depth++;
        return;
    }
    if (op != CT_OP_GROUP_END && op != CT_OP_GROUP_DISCARD)
        return;
    if (thread->group_depth > 0)
        thread->group_depth--;
    if (thread->group_depth > 0 || arrlenu(thread->group) == 0)
        return;

    /* Operations that NCCL threw away did not happen, and all members are expected to throw away the same. */
    if (op == CT_OP_GROUP_DISCARD || ct_was_refused(call->flags))
        ct_runs_drop(stage, &thread->group);
    else
        submit(stage, thread, call, &thread->group);
}

static void end_call(struct ct_gpu_stage *stage, struct ct_gpu_thread *thread)
{
    if (thread->ticketed != NULL)
        ct_run_move(stage, thread->ticketed, NULL);
    ct_run_drop(stage, thread->ticketed);
    thread->ticketed = NULL;
    while (arrlenu(thread->launches) > 0) {
        struct ct_launch *launch = arrpop(thread->launches);
        launch->open_call = NULL;
        ct_launch_drop(stage, launch);
    }
    while (arrlenu(thread->held) > 0)
        ct_gpu_deliver(stage, arrpop(thread->held));
}

void ct_gpu_take_call(struct ct_gpu_stage *stage, const struct ct_event *call, struct ct_operation *operations)
{
    struct ct_gpu_thread *thread = ct_gpu_thread(stage, call->location);
    thread->is_programs |= call->region->library != CT_LIBRARY_CUDA;
    struct ct_run **batch = NULL;
    for (uint32_t i = 0; i < call->operation_count; i++) {
        if (operations[i].phase != CT_PHASE_ENQUEUE)
            continue;
        struct ct_run *run = describe(stage, thread, &operations[i]);
        set_cause(run, call);
        if (thread->group_depth > 0 && ct_run_needs_nccl_kernel(run))
            arrput(thread->group, run);
        else
            arrput(batch, run);
    }
    if (batch != NULL)
        submit(stage, thread, call, &batch);
    if (call->region->library == CT_LIBRARY_NCCL)
        follow_group(stage, thread, call);
    /* A group whose end is filtered out of the trace would grow for ever. */
    if (arrlenu(thread->group) >= CT_GPU_MAX_WORK)
        submit(stage, thread, call, &thread->group);
    end_call(stage, thread);
}

/* The thread's records stop here. `flags` describe the operations of a group that it leaves open. */
void ct_gpu_reset_thread(struct ct_gpu_stage *stage, struct ct_gpu_thread *thread, uint32_t flags)
{
    place_batch(stage, thread->group, NULL, flags);
    ct_runs_drop(stage, &thread->group);
    end_call(stage, thread);
    arrfree(thread->launches);
    arrfree(thread->held);
    ct_launch_drop(stage, thread->newest);
    ct_launch_drop(stage, thread->plan_launch);
    *thread = (struct ct_gpu_thread){0};
}
