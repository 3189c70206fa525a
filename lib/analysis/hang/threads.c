/* Follows every thread to the end of its journal, and finds which call it is in or after. */
#include <sys/param.h>

#include "lib/analysis/hang/state.h"

/* A thread has gone on to other things if its last poll is older than this, and than so many of the gaps between them.
 */
#define POLL_FRESH_NS CT_HANG_SECOND
#define POLL_FRESH_GAPS 3

struct ct_hang_place ct_hang_place_in(const struct ct_event *call, enum ct_hang_place_kind kind)
{
    struct ct_hang_place place = {.kind = kind,
                                  .process = call->location->process,
                                  .thread = call->location,
                                  .function = call->region,
                                  .site = call->site,
                                  .since = kind == CT_PLACE_OUTSIDE ? call->end : call->begin,
                                  .failed = call->flags & CT_EVENT_FAILED,
                                  .stage = kind == CT_PLACE_OUTSIDE ? CT_STAGE_FINISHED : CT_STAGE_ENTERED};
    if (call->operation_count > 0) {
        place.operation = call->operations[0];
        place.operation.blas = NULL;
    }
    for (uint32_t i = 0; kind == CT_PLACE_CALL && i < call->misuse_count; i++) {
        if (ct_rule_word_refusal(&call->misuses[i], NULL, 0))
            place.misuse = call->misuses[i];
    }
    return place;
}

static void add_awaits(struct ct_thread_end *thread, const struct ct_event *call)
{
    thread->call = call->id;
    for (uint32_t i = 0; i < call->operation_count; i++)
        arrput(thread->awaits, ((struct ct_await){call->operations[i], call->region, call->site}));
}

static void keep_awaits(struct ct_thread_end *thread, const struct ct_event *call)
{
    arrsetlen(thread->awaits, 0);
    add_awaits(thread, call);
}

static bool is_failed_poll(const struct ct_event *call)
{
    if (call->flags & CT_EVENT_STILL_POLLING)
        return true;
    if (call->flags & CT_EVENT_CUT_SHORT)
        return call->region->op == CT_OP_TEST || (call->region->flags & CT_FLAG_NONBLOCKING &&
                                                  (call->region->op == CT_OP_PROBE || call->region->op == CT_OP_MATCH));
    return call->operation_count > 0 && call->operations[call->operation_count - 1].phase == CT_PHASE_AWAIT &&
           call->operations[0].phase == CT_PHASE_AWAIT;
}

/* Polls of different functions in turn are separate events, and one wait. */
static void take_poll(struct ct_thread_end *thread, const struct ct_event *call)
{
    const struct ct_hang_place before = thread->place;
    bool continues = thread->place.kind == CT_PLACE_POLLING;
    thread->place = ct_hang_place_in(call, CT_PLACE_POLLING);
    if (continues)
        thread->place.since = before.since;
    /* A non-blocking NCCL communicator is awaited by asking for its errors. */
    if (call->operation_count == 0 && before.operation.op == CT_OP_CREATE && call->region->library == CT_LIBRARY_NCCL)
        thread->place.operation = before.operation;
    thread->poll_inside = (continues ? thread->poll_inside : 0) + call->inside;
    thread->poll_count = (continues ? thread->poll_count : 0) + call->calls;
    /* The events of one run touch each other, and the loop waits for what any of them does. */
    if (continues && call->begin == thread->poll_end)
        add_awaits(thread, call);
    else
        keep_awaits(thread, call);
    thread->poll_end = call->end;
}

static bool is_still_polling(const struct ct_thread_end *thread, int64_t time)
{
    uint64_t gap = (uint64_t)(thread->poll_end - thread->place.since) / MAX(thread->poll_count, 1);
    return time - thread->poll_end < POLL_FRESH_NS || (uint64_t)(time - thread->poll_end) / POLL_FRESH_GAPS < gap;
}

static void note_membership(struct ct_hang_state *state, const struct ct_event *call)
{
    const struct ct_operation *operation = &call->operations[0];
    const struct ct_comm *created = operation->comm == NULL ? operation->created : NULL;
    for (uint32_t i = 0; created != NULL && i < created->size; i++) {
        if (created->members[i].process == call->location->process)
            CT_ARRAY_AT(state->comms[created->index].members, i)->has_joined = true;
    }
    /* Only where a collective can be enqueued without the others is it worth the memory. */
    if (operation->op == CT_OP_CREATE || operation->comm == NULL || operation->self < 0 ||
        operation->comm->library != CT_LIBRARY_NCCL)
        return;
    struct ct_membership *member = CT_ARRAY_AT(state->comms[operation->comm->index].members, (size_t)operation->self);
    if (member->left == NULL) {
        member->left = ct_memory_allocate(1, sizeof *member->left);
        *member->left = ct_hang_place_in(call, CT_PLACE_CALL);
    }
}

static void note_lifetime(struct ct_hang_state *state, struct ct_process_end *end, const struct ct_event *call)
{
    enum ct_op op = call->region->op;
    enum ct_library library = call->region->library;
    end->uses_mpi |= library == CT_LIBRARY_MPI && op == CT_OP_INIT;
    if (library == CT_LIBRARY_MPI && op == CT_OP_FINALIZE)
        end->finalize = ct_hang_place_in(call, call->flags & CT_EVENT_CUT_SHORT ? CT_PLACE_CALL : CT_PLACE_OUTSIDE);
    else if (library != CT_LIBRARY_NCCL && op == CT_OP_ABORT)
        end->abort = ct_hang_place_in(call, CT_PLACE_CALL);
    else if (call->operation_count > 0) {
        pthread_mutex_lock(&state->lock);
        note_membership(state, call);
        pthread_mutex_unlock(&state->lock);
    }
}

static void take_call(struct ct_hang_state *state, struct ct_process_end *end, const struct ct_event *call)
{
    if (call->flags & CT_EVENT_INTERRUPTED)
        return;
    struct ct_thread_end *thread = CT_ARRAY_AT(end->threads, call->location->index);
    enum ct_op op = call->region->op;
    /* A watchdog thread that only asks for errors will never send anything. */
    thread->libraries |= op != CT_OP_OTHER ? 1U << call->region->library : 0;
    if (op == CT_OP_INIT || op == CT_OP_FINALIZE || op == CT_OP_ABORT || op == CT_OP_CREATE || op == CT_OP_DESTROY)
        note_lifetime(state, end, call);
    /* The others may have counted it, so this rank's later numbers prove nothing. */
    if ((call->flags & CT_EVENT_FAILED) && ct_op_class(op) == CT_CLASS_COLLECTIVE &&
        call->region->library == CT_LIBRARY_MPI)
        end->doubtful |= 1U << CT_LIBRARY_MPI;

    ct_hang_take_window_call(end, thread, call);

    if (is_failed_poll(call)) {
        take_poll(thread, call);
    } else if (op == CT_OP_ABORT && (call->flags & CT_EVENT_CUT_SHORT) && thread->place.kind == CT_PLACE_POLLING &&
               is_still_polling(thread, call->begin)) {
        /* The loop has given up after a time limit, so what it waited for is still what matters. */
        thread->poll_end = call->location->process->end;
    } else if ((call->flags & CT_EVENT_CUT_SHORT) && call->end >= call->location->process->end) {
        thread->place = ct_hang_place_in(call, CT_PLACE_CALL);
        keep_awaits(thread, call);
    } else if (op != CT_OP_OTHER) {
        thread->place = ct_hang_place_in(call, CT_PLACE_OUTSIDE);
        ct_pace_take_call(&thread->pace, call);
    } else if (thread->place.thread == NULL) {
        thread->place = ct_hang_place_in(call, CT_PLACE_OUTSIDE);
    }
}

void ct_hang_take_event(struct ct_hang_state *state, const struct ct_event *event)
{
    struct ct_process_end *end = ct_hang_end_of(state, event->location->process);
    if (event->kind == CT_EVENT_CALL) {
        take_call(state, end, event);
    } else if (event->kind == CT_EVENT_GPU && (event->flags & CT_EVENT_UNTIMED)) {
        end->has_untimed = true;
    } else if (event->kind == CT_EVENT_GPU && event->region->kind == CT_REGION_KERNEL &&
               !(event->flags & CT_EVENT_CUT_SHORT) && event->end > end->gpu_active) {
        end->gpu_active = event->end;
    }
}

void ct_hang_take_sample(struct ct_hang_state *state, const struct ct_event *event)
{
    struct ct_process_end *end = ct_hang_end_of(state, event->location->process);
    const struct ct_thread_look *look = ct_looks_take_sample(&end->looks, event);
    for (size_t i = 0; i < arrlenu(end->threads); i++)
        ct_signs_take(&end->threads[i].pace.signs, look, end->threads[i].pace.active);
}

static void settle_thread(struct ct_thread_end *thread)
{
    struct ct_hang_place *place = &thread->place;
    ct_hang_settle_spin(thread);
    if (place->kind == CT_PLACE_POLLING && !is_still_polling(thread, place->process->end)) {
        place->kind = CT_PLACE_OUTSIDE;
        place->since = thread->poll_end;
    }
    place->duration = place->process->end > place->since ? place->process->end - place->since : 0;
}

/* The latest sign of life from a process that still runs, or 0. */
static int64_t present_of(const struct ct_trace_info *info)
{
    int64_t present = 0;
    for (size_t i = 0; i < info->process_count; i++) {
        if (info->processes[i].state == CT_PROCESS_RUNNING && info->processes[i].end > present)
            present = info->processes[i].end;
    }
    return present;
}

void ct_hang_settle_threads(struct ct_hang_state *state)
{
    struct ct_hang *hang = state->hang;
    int64_t present = present_of(state->info);
    hang->quiet = INT64_MAX;
    for (size_t i = 0; i < state->info->process_count; i++) {
        const struct ct_process *process = &state->info->processes[i];
        struct ct_process_end *end = &state->processes[i];
        int64_t active = end->gpu_active > process->begin ? end->gpu_active : process->begin;
        for (size_t j = 0; j < arrlenu(end->threads); j++) {
            if (end->threads[j].place.thread != NULL)
                settle_thread(&end->threads[j]);
            active = MAX(active, end->threads[j].pace.active);
        }
        end->finalize.duration = process->end - end->finalize.since;
        int64_t now = process->state != CT_PROCESS_RUNNING && present > process->end ? present : process->end;
        if (now - active < hang->quiet)
            hang->quiet = now > active ? now - active : 0;
        hang->lacks_gpu_times |= end->has_untimed && !process->has_gpu_times;
    }
}
