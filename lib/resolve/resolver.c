/* Reads the threads of one process in order of time, and hands each record to the part that understands it. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "lib/model/blind.h"
#include "lib/resolve/gpu/stage.h"
#include "lib/resolve/resolver_state.h"

void ct_resolver_emit(struct ct_resolver *resolver, enum ct_event_kind kind, const struct ct_location *location,
                      const struct ct_region *region, int64_t begin, int64_t end, uint32_t flags)
{
    struct ct_event event = {kind, flags, location, region, begin, end, .operation_count = 0};
    if (location != NULL)
        arrput(resolver->queue, event);
}

static void emit_tracer(struct ct_resolver *resolver, const struct ct_location *location, const char *name,
                        int64_t begin, int64_t end)
{
    const struct ct_region *region =
        ct_reading_region(&resolver->reading, CT_REGION_TRACER, CT_LIBRARY_TRACER, name, strlen(name));
    ct_resolver_emit(resolver, CT_EVENT_TRACER, location, region, begin < end ? begin : end, end, 0);
}

CT_INLINE bool next_is(const struct ct_resolver_thread *thread, enum ct_record_type type)
{
    return thread->record.type == type;
}

CT_INLINE int64_t pass_time(const struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    int64_t time = ct_resolver_time(resolver, thread->record.time);
    return thread->now = time > thread->now ? time : thread->now;
}

CT_INLINE void give_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    thread->busy_until = resolver->call->end;
    thread->next_entry = CT_ENTRY_REPLACES;
    thread->target = 0;
    resolver->has_call = true;
    if (resolver->gpu != NULL)
        ct_gpu_stage_call(resolver->gpu, resolver->call, resolver->operations);
}

/* A thread that has stopped inside a callback is shown where it stopped, and the calls further out do not go on. */
static void leave_callback(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end, uint32_t flags)
{
    if (flags & (CT_EVENT_CUT_SHORT | CT_EVENT_STILL_POLLING))
        ct_open_calls_free(&thread->interrupted);
    else
        ct_resolver_resume_call(resolver, thread, end);
}

/* Of a run of several polls this ends only the first, and leaves the others to the next steps. */
CT_INLINE void end_poll_or_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end,
                                uint32_t flags)
{
    bool has_more = arrlen(thread->joined) > 0;
    ct_resolver_leave_call(resolver, thread, has_more ? thread->joined[0].begin : end, flags);
    give_call(resolver, thread);
    if (CT_UNLIKELY(has_more)) {
        ct_runs_take_next(thread);
        resolver->run = (struct ct_ending_run){true, (size_t)(thread - resolver->threads), end, flags};
        return;
    }
    if (CT_UNLIKELY(arrlen(thread->popped) > 0))
        ct_ranges_end_popped(resolver, thread, end);
    if (CT_UNLIKELY(arrlen(thread->interrupted) > 0))
        leave_callback(resolver, thread, end, flags);
}

CT_INLINE void end_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end, uint32_t flags)
{
    if (CT_UNLIKELY(arrlen(thread->joined) > 0))
        ct_runs_divide(resolver, thread, end);
    end_poll_or_call(resolver, thread, end, flags);
}

__attribute__((noinline)) static void end_next_poll(struct ct_resolver *resolver)
{
    struct ct_ending_run run = resolver->run;
    resolver->run.has_more = false;
    end_poll_or_call(resolver, &resolver->threads[run.thread], run.end, run.flags);
}

/* Details have no time, so those that follow are read at once. If the return comes next, its detail is too: then it is
 * known at the entry which requests the call finishes, and a long run of polls keeps none from other threads. */
CT_INLINE void read_details(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    for (; next_is(thread, CT_RECORD_DETAIL); ct_resolver_advance(thread))
        ct_resolver_add_detail(resolver, thread, &thread->record);
    bool returns = next_is(thread, CT_RECORD_LEAVE);
    if (returns && thread->record.kind != 0) {
        ct_resolver_add_detail(resolver, thread, &thread->record);
        thread->record.kind = 0;
    }
    if (thread->call.function->op_class == CT_CLASS_REQUEST)
        ct_requests_bind(resolver, thread,
                         returns || thread->next_entry == CT_ENTRY_JOINS ||
                             ct_call_has(&thread->call, CT_DETAIL_POLLS));
}

__attribute__((noinline)) static void read_later_details(struct ct_resolver *resolver,
                                                         struct ct_resolver_thread *thread)
{
    read_details(resolver, thread);
}

CT_INLINE void read_leave(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    int64_t end = pass_time(resolver, thread);
    if (CT_UNLIKELY(thread->record.kind != 0))
        read_later_details(resolver, thread);
    ct_resolver_advance(thread);
    bool still_polling = thread->journal == NULL && ct_call_has(&thread->call, CT_DETAIL_POLLS);
    end_call(resolver, thread, end, still_polling ? CT_EVENT_STILL_POLLING : 0);
}

/* An entry that opens a call is left for the next step. */
static void read_inner_entry(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    int64_t time = pass_time(resolver, thread);
    if (thread->next_entry == CT_ENTRY_JOINS) {
        thread->next_entry = CT_ENTRY_REPLACES;
        ct_resolver_join_call(resolver, thread, &thread->record);
        ct_resolver_advance(thread);
    } else if (thread->next_entry == CT_ENTRY_INTERRUPTS) {
        ct_resolver_interrupt_call(resolver, thread, time);
        give_call(resolver, thread);
    } else {
        end_call(resolver, thread, time, CT_EVENT_CUT_SHORT);
    }
}

CT_INLINE void read_enter(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    pass_time(resolver, thread);
    thread->follows_gap = false;
    ct_resolver_enter_call(resolver, thread, &thread->record);
    ct_resolver_advance(thread);
    read_details(resolver, thread);
}

static void skip_stray(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    if (thread->record.type == CT_RECORD_LEAVE) {
        /* After a gap, the entry of the first call is expected to be missing. */
        if (!thread->follows_gap)
            ct_reading_warning(&resolver->reading,
                               "Returns from calls with no recorded entry were left out ({} in all).", 1, 1);
        thread->follows_gap = false;
    }
    ct_resolver_advance(thread);
}

static void note_stall(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    const struct ct_location *location = thread->location;
    int64_t *busy_until = &thread->busy_until;
    if (thread->call.function != NULL) {
        if (thread->tracer_lane == NULL) {
            char name[128];
            snprintf(name, sizeof(name), "%.64s: commtrace", location->name);
            thread->tracer_lane = ct_reading_location(
                &resolver->reading,
                &(struct ct_location){.kind = CT_LOCATION_LANE, .name = name, .stream = location->index});
        }
        location = thread->tracer_lane;
        busy_until = &thread->lane_busy_until;
    }
    int64_t begin = thread->now - ct_reading_duration(&resolver->reading, thread->record.words[0]);
    emit_tracer(resolver, location, CT_STALL_NAME, begin > *busy_until ? begin : *busy_until, thread->now);
    *busy_until = thread->now;
    if (location != NULL)
        arrlast(resolver->queue).flags = CT_EVENT_STALL;
}

static void read_note(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    const struct ct_record *note = &thread->record;
    const struct ct_open_call *call = &thread->call;
    struct ct_cause origin = {
        .location = thread->location, .launched = pass_time(resolver, thread), .range = thread->range};
    if (call->function != NULL)
        origin =
            (struct ct_cause){thread->location, thread->now, call->id, call->function->region, call->site, call->range};

    if (note->kind < CT_FIRST_GPU_KIND)
        thread->launched = 0;
    else if (call->function == NULL && (note->kind == CT_NOTE_LAUNCH || note->kind == CT_NOTE_NCCL_LAUNCH))
        thread->launched = thread->now;

    thread->launch_unit = thread->launched == thread->now ? thread->unit : thread->launch_unit;

    if (note->kind == CT_NOTE_STALL)
        note_stall(resolver, thread);
    else if (note->kind < CT_FIRST_GPU_KIND)
        ct_ranges_note(resolver, thread, note);
    else if (resolver->gpu != NULL)
        ct_gpu_stage_note(resolver->gpu, note, &origin);
    ct_resolver_advance(thread);
}

static void read_gap(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    if (thread->call.function != NULL) {
        end_call(resolver, thread, thread->now, CT_EVENT_CUT_SHORT);
        return;
    }
    thread->is_in_gap = thread->follows_gap = true;
    ct_reading_warning(&resolver->reading, "Records are damaged or missing in the journal (gaps: {}).", 1, 0);
    ct_reading_doubt(&resolver->reading, CT_ALL_LIBRARIES);
    resolver->requests.era++;
    ct_lists_free(thread);
    thread->launched = 0;
    ct_ranges_cut(resolver, thread, thread->now, false);
    if (resolver->gpu != NULL)
        ct_gpu_stage_gap(resolver->gpu, thread->location);
    do
        ct_resolver_advance(thread);
    while (next_is(thread, CT_RECORD_GAP));
}

static void end_gap(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end)
{
    emit_tracer(resolver, thread->location, "missing records", thread->now, end);
    arrlast(resolver->queue).flags = CT_EVENT_GAP;
    thread->is_in_gap = false;
    thread->now = thread->busy_until = end;
}

__attribute__((noinline)) static void read_other(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    enum ct_record_type type = thread->record.type;
    if (ct_is_sampler(thread)) {
        ct_samples_read(resolver);
    } else if (thread->is_in_gap) {
        int64_t time = ct_resolver_time(resolver, thread->record.time);
        end_gap(resolver, thread, time > thread->now ? time : thread->now);
    } else if (type == CT_RECORD_ENTER) {
        read_inner_entry(resolver, thread);
    } else if (type == CT_RECORD_NOTE) {
        read_note(resolver, thread);
    } else if (type == CT_RECORD_GAP) {
        read_gap(resolver, thread);
    } else if (thread->call.function == NULL) {
        skip_stray(resolver, thread);
    } else {
        read_later_details(resolver, thread);
    }
}

/* Whether the next record of the thread on top of the heap comes before all else. */
CT_INLINE bool stays_first(const struct ct_resolver *resolver, const struct ct_resolver_thread *thread)
{
    const struct ct_heap *heap = &resolver->heap;
    int64_t ticks = ct_ticks_limit(thread->record.time);
    return (resolver->change == resolver->changes_end || ticks < resolver->change->ticks) &&
           (heap->count < 2 || (ticks < heap->entries[1].time && (heap->count < 3 || ticks < heap->entries[2].time)));
}

/* Mostly nothing comes between an entry and its return, and then both are read in one step. */
CT_INLINE void read_records(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    bool is_in_call = thread->call.function != NULL;
    if (CT_UNLIKELY(!next_is(thread, is_in_call ? CT_RECORD_LEAVE : CT_RECORD_ENTER) || ct_is_sampler(thread) ||
                    thread->is_in_gap)) {
        read_other(resolver, thread);
        return;
    }
    if (CT_LIKELY(!is_in_call)) {
        read_enter(resolver, thread);
        if (!next_is(thread, CT_RECORD_LEAVE) || !stays_first(resolver, thread))
            return;
    }
    read_leave(resolver, thread);
}

static void end_pause(struct ct_resolver *resolver, int64_t time)
{
    if (resolver->paused_at < 0)
        return;
    const struct ct_location lane = {.kind = CT_LOCATION_LANE, .name = "commtrace"};
    emit_tracer(resolver, ct_reading_location(&resolver->reading, &lane), "paused", resolver->paused_at, time);
    resolver->paused_at = -1;
    resolver->requests.era++;
}

/* A row of its own keeps the gaps between kernels from being read as an idle GPU. */
static void end_blindness(struct ct_resolver *resolver, int64_t time)
{
    if (resolver->blind_since < 0)
        return;
    const struct ct_location lane = {.kind = CT_LOCATION_LANE, .name = "commtrace: GPU"};
    const struct ct_location *location = ct_reading_location(&resolver->reading, &lane);
    emit_tracer(resolver, location, CT_BLIND_NAME, resolver->blind_since, time);
    if (location != NULL)
        arrlast(resolver->queue).flags = CT_EVENT_BLIND;
    resolver->blind_since = -1;
}

__attribute__((noinline)) static void apply_change(struct ct_resolver *resolver, const struct ct_change *change)
{
    int64_t time = ct_resolver_time(resolver, (uint64_t)change->ticks);
    switch (change->kind) {
    case CT_CHANGE_OBJECT:
        ct_resolver_bind_object(resolver, &resolver->reading.recording->objects[change->value]);
        break;
    case CT_CHANGE_THREAD: {
        struct ct_resolver_thread *thread = &resolver->threads[change->value];
        if (thread->ledger != NULL)
            thread->ledger->current = 0;
        if (thread->call.function == NULL)
            ct_ranges_cut(resolver, thread, thread->now, false);
        break;
    }
    case CT_CHANGE_PAUSE:
        resolver->paused_at = resolver->paused_at < 0 ? time : resolver->paused_at;
        break;
    case CT_CHANGE_RESUME:
        end_pause(resolver, time);
        break;
    case CT_CHANGE_BLIND:
        resolver->blind_since = time;
        break;
    case CT_CHANGE_SIGHT:
        end_blindness(resolver, time);
        break;
    case CT_CHANGE_DOUBT:
        ct_reading_doubt(&resolver->reading, change->value);
        break;
    case CT_CHANGE_HIDDEN_WAITS:
        resolver->requests.waits_are_hidden = true;
        break;
    }
}

static void find_unit(struct ct_resolver_thread *thread, uint32_t index)
{
    if (thread->call.function == NULL && arrlen(thread->interrupted) == 0 && thread->record.type != CT_RECORD_GAP &&
        !thread->is_in_gap)
        thread->unit = ct_ledger_begin(thread->ledger, index, thread->unit, thread->records_taken - 1);
    thread->ledger->current = thread->unit;
}

/* The last unit of a thread may go on after the records that have been read. */
static void settle_ledger(struct ct_resolver *resolver)
{
    struct ct_ledger *ledger = resolver->reading.ledger;
    for (size_t i = 0; i < resolver->thread_count; i++)
        ct_ledger_hold(ledger, resolver->threads[i].unit);
    if (resolver->gpu != NULL)
        ct_gpu_stage_hold_open(resolver->gpu);
    ct_ledger_settle(ledger);
}

/* Closes one thing that is still open where the journal ends. False when nothing is left. */
__attribute__((noinline)) static bool finish(struct ct_resolver *resolver)
{
    if (resolver->is_finished)
        return false;
    if (resolver->imports != NULL && ct_imports_next(resolver->imports, &resolver->own_call)) {
        resolver->call = &resolver->own_call;
        return resolver->has_call = true;
    }
    if (resolver->reading.ledger != NULL && !resolver->reading.ledger->is_settled)
        settle_ledger(resolver);
    if (resolver->change != resolver->changes_end) {
        apply_change(resolver, resolver->change++);
        return true;
    }
    for (size_t i = 0; resolver->finished_count == 0 && i < resolver->thread_count; i++)
        resolver->end = resolver->threads[i].now > resolver->end ? resolver->threads[i].now : resolver->end;
    if (resolver->finished_count < resolver->thread_count) {
        struct ct_resolver_thread *thread = &resolver->threads[resolver->finished_count];
        if (thread->call.function != NULL) {
            end_call(resolver, thread, resolver->end, CT_EVENT_CUT_SHORT);
            return true;
        }
        resolver->finished_count++;
        if (thread->is_in_gap)
            end_gap(resolver, thread, resolver->end);
        ct_ranges_cut(resolver, thread, resolver->end, true);
        return true;
    }
    end_pause(resolver, resolver->end);
    end_blindness(resolver, resolver->end);
    if (resolver->gpu != NULL)
        ct_gpu_stage_finish(resolver->gpu);
    resolver->is_finished = true;
    return true;
}

CT_INLINE bool step(struct ct_resolver *resolver)
{
    if (CT_UNLIKELY(resolver->run.has_more)) {
        end_next_poll(resolver);
        return true;
    }
    if (CT_UNLIKELY(resolver->heap.count == 0))
        return finish(resolver);
    struct ct_heap_entry *first = resolver->heap.entries;
    if (CT_UNLIKELY(resolver->change != resolver->changes_end && resolver->change->ticks <= first->time)) {
        apply_change(resolver, resolver->change++);
        return true;
    }
    struct ct_resolver_thread *thread = &resolver->threads[first->index];
    if (CT_UNLIKELY(thread->ledger != NULL))
        find_unit(thread, first->index);
    read_records(resolver, thread);
    if (CT_UNLIKELY(thread->journal == NULL)) {
        ct_heap_pop(&resolver->heap);
    } else if (CT_LIKELY(thread->record.type != CT_RECORD_GAP)) {
        first->time = ct_ticks_limit(thread->record.time);
        ct_heap_sink(&resolver->heap, 0);
    }
    return true;
}

CT_INLINE const struct ct_event *next_event(struct ct_resolver *resolver)
{
    do {
        if (resolver->has_call) {
            resolver->has_call = false;
            return resolver->call;
        }
        if (CT_UNLIKELY(arrlen(resolver->queue) > 0)) {
            if (resolver->queue_taken < arrlenu(resolver->queue))
                return &resolver->queue[resolver->queue_taken++];
            arrdeln(resolver->queue, 0, resolver->queue_taken);
            resolver->queue_taken = 0;
        }
        const struct ct_event *event = resolver->gpu != NULL ? ct_gpu_stage_next(resolver->gpu) : NULL;
        if (event != NULL)
            return event;
    } while (step(resolver));
    ct_reading_publish(&resolver->reading);
    return NULL;
}

void ct_resolver_grow_operations(struct ct_resolver *resolver)
{
    bool are_own = resolver->operations == resolver->own_operations;
    resolver->operation_capacity = MAX(2 * resolver->operation_count + 2, arrlenu(resolver->own_operations));
    arrsetlen(resolver->own_operations, resolver->operation_capacity);
    if (!are_own)
        memcpy(resolver->own_operations, resolver->operations,
               resolver->operation_count * sizeof *resolver->operations);
    resolver->operations = resolver->own_operations;
    resolver->points_outside = true;
}

const struct ct_event *ct_resolver_next(struct ct_resolver *resolver)
{
    resolver->call = &resolver->own_call;
    resolver->operations = resolver->own_operations;
    resolver->operation_capacity = arrlenu(resolver->own_operations);
    return next_event(resolver);
}

/* Calls are made right in the room, and other events are copied there. An event that points to something outside the
 * room must come last, since the next step may change that. */
size_t ct_resolver_read(struct ct_resolver *resolver, struct ct_event_room *room, size_t most)
{
    memset(room->events, 0, room->to_clear * sizeof *room->events);
    room->to_clear = 0;
    resolver->points_outside = false;
    struct ct_event *slot = room->events, *end = slot + MIN(most, CT_ROOM_EVENTS);
    struct ct_operation *operations = room->operations;
    for (size_t left = CT_LENGTH(room->operations); slot != end;) {
        resolver->call = slot;
        resolver->operations = operations;
        resolver->operation_capacity = left;
        const struct ct_event *event = next_event(resolver);
        if (event == NULL)
            break;
        if (CT_UNLIKELY(event != slot)) {
            *slot = *event;
            room->to_clear = (size_t)(slot - room->events) + 1;
            resolver->points_outside = event->operation_count > 0 || event->misuse_count > 0 || event->sample != NULL;
        }
        slot++;
        if (CT_UNLIKELY(resolver->points_outside))
            break;
        operations += event->operation_count;
        left -= event->operation_count;
    }
    return (size_t)(slot - room->events);
}
