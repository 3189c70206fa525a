/* Reads the threads of one process in order of time, and hands each record to the part that understands it. */
#include <stdio.h>
#include <string.h>

#include "lib/trace/cursor_state.h"
#include "lib/trace/gpu/stage.h"

void ct_cursor_emit(struct ct_cursor *cursor, enum ct_event_kind kind, const struct ct_location *location,
                    const struct ct_region *region, int64_t begin, int64_t end, uint32_t flags)
{
    struct ct_event event = {kind, flags, location, region, begin, end, .operation_count = 0};
    if (location != NULL)
        arrput(cursor->queue, event);
}

static void emit_tracer(struct ct_cursor *cursor, const struct ct_location *location, const char *name, int64_t begin,
                        int64_t end)
{
    const struct ct_region *region =
        ct_reading_region(&cursor->reading, CT_REGION_TRACER, CT_LIBRARY_TRACER, name, strlen(name));
    ct_cursor_emit(cursor, CT_EVENT_TRACER, location, region, begin < end ? begin : end, end, 0);
}

CT_INLINE bool next_is(const struct ct_cursor_thread *thread, enum ct_record_type type)
{
    return thread->journal != NULL && thread->record.type == type;
}

CT_INLINE int64_t pass_time(const struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    int64_t time = ct_cursor_time(cursor, thread->record.time);
    return thread->now = time > thread->now ? time : thread->now;
}

CT_INLINE void end_call(struct ct_cursor *cursor, struct ct_cursor_thread *thread, int64_t end, uint32_t flags)
{
    ct_calls_leave(cursor, thread, end, flags);
    thread->busy_until = end;
    cursor->has_call = true;
    if (cursor->gpu != NULL)
        ct_gpu_stage_call(cursor->gpu, &cursor->call, cursor->operations);
    if (CT_UNLIKELY(arrlen(thread->popped) > 0))
        ct_ranges_end_popped(cursor, thread, end);
}

/* Details have no time, so those that follow are read at once. If the return comes next, its detail is too: then it is
 * known at the entry which requests the call finishes, and a long run of polls keeps none from other threads. */
CT_INLINE void read_details(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    for (; next_is(thread, CT_RECORD_DETAIL); ct_thread_advance(thread))
        ct_calls_detail(cursor, thread, &thread->record);
    bool returns = next_is(thread, CT_RECORD_LEAVE);
    if (returns && thread->record.kind != 0) {
        ct_calls_detail(cursor, thread, &thread->record);
        thread->record.kind = 0;
    }
    if (thread->call.function->op_class == CT_CLASS_REQUEST)
        ct_requests_bind(cursor, thread, returns);
}

CT_INLINE void read_leave(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    int64_t end = pass_time(cursor, thread);
    if (thread->record.kind != 0)
        read_details(cursor, thread);
    ct_thread_advance(thread);
    bool still_polling = thread->journal == NULL && ct_call_has(&thread->call, CT_DETAIL_POLLS);
    end_call(cursor, thread, end, still_polling ? CT_EVENT_STILL_POLLING : 0);
}

CT_INLINE void read_enter(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    if (CT_UNLIKELY(thread->call.function != NULL)) {
        /* Its thread ended inside the call, and another took over the stream. */
        end_call(cursor, thread, pass_time(cursor, thread), CT_EVENT_CUT_SHORT);
        return;
    }
    pass_time(cursor, thread);
    thread->follows_gap = false;
    ct_calls_enter(cursor, thread, &thread->record);
    ct_thread_advance(thread);
    read_details(cursor, thread);
}

static void skip_stray(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    if (thread->record.type == CT_RECORD_LEAVE) {
        /* After a gap, the entry of the first call is expected to be missing. */
        if (!thread->follows_gap)
            ct_reading_problem(&cursor->reading, "Returns from calls with no recorded entry were left out ({} in all).",
                               1, 1);
        thread->follows_gap = false;
    }
    ct_thread_advance(thread);
}

static void note_stall(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    const struct ct_location *location = thread->location;
    int64_t *busy_until = &thread->busy_until;
    if (thread->call.function != NULL) {
        if (thread->tracer_lane == NULL) {
            char name[128];
            snprintf(name, sizeof(name), "%.64s: commtrace", location->name);
            thread->tracer_lane = ct_reading_location(
                &cursor->reading,
                &(struct ct_location){.kind = CT_LOCATION_LANE, .name = name, .stream = location->index});
        }
        location = thread->tracer_lane;
        busy_until = &thread->lane_busy_until;
    }
    int64_t begin = thread->now - ct_reading_duration(&cursor->reading, thread->record.words[0]);
    emit_tracer(cursor, location, "waiting for the journal", begin > *busy_until ? begin : *busy_until, thread->now);
    *busy_until = thread->now;
}

static void read_note(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    const struct ct_record *note = &thread->record;
    const struct ct_open_call *call = &thread->call;
    struct ct_cause origin = {
        .location = thread->location, .launched = pass_time(cursor, thread), .range = thread->range};
    if (call->function != NULL)
        origin =
            (struct ct_cause){thread->location, thread->now, call->id, call->function->region, call->site, call->range};

    if (note->kind == CT_NOTE_STALL)
        note_stall(cursor, thread);
    else if (note->kind < CT_FIRST_GPU_KIND)
        ct_ranges_note(cursor, thread, note);
    else if (cursor->gpu != NULL)
        ct_gpu_stage_note(cursor->gpu, note, &origin);
    ct_thread_advance(thread);
}

static void read_gap(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    if (thread->call.function != NULL) {
        end_call(cursor, thread, thread->now, CT_EVENT_CUT_SHORT);
        return;
    }
    thread->is_in_gap = thread->follows_gap = true;
    ct_reading_problem(&cursor->reading, "Records are damaged or missing in the journal (gaps: {}).", 1, 0);
    ct_reading_doubt(&cursor->reading, CT_ALL_LIBRARIES);
    cursor->requests.era++;
    ct_ranges_cut(cursor, thread, thread->now, false);
    if (cursor->gpu != NULL)
        ct_gpu_stage_gap(cursor->gpu, thread->location);
    do
        ct_thread_advance(thread);
    while (next_is(thread, CT_RECORD_GAP));
}

static void end_gap(struct ct_cursor *cursor, struct ct_cursor_thread *thread, int64_t end)
{
    emit_tracer(cursor, thread->location, "missing records", thread->now, end);
    arrlast(cursor->queue).flags = CT_EVENT_GAP;
    thread->is_in_gap = false;
    thread->now = thread->busy_until = end;
}

CT_INLINE void read_record(struct ct_cursor *cursor, struct ct_cursor_thread *thread)
{
    enum ct_record_type type = thread->record.type;
    if (CT_UNLIKELY(thread->is_in_gap)) {
        int64_t time = ct_cursor_time(cursor, thread->record.time);
        end_gap(cursor, thread, time > thread->now ? time : thread->now);
    } else if (type == CT_RECORD_ENTER) {
        read_enter(cursor, thread);
    } else if (type == CT_RECORD_NOTE) {
        read_note(cursor, thread);
    } else if (type == CT_RECORD_GAP) {
        read_gap(cursor, thread);
    } else if (thread->call.function == NULL) {
        skip_stray(cursor, thread);
    } else if (type == CT_RECORD_LEAVE) {
        read_leave(cursor, thread);
    } else {
        read_details(cursor, thread);
    }
}

static void end_pause(struct ct_cursor *cursor, int64_t time)
{
    if (cursor->paused_at < 0)
        return;
    const struct ct_location lane = {.kind = CT_LOCATION_LANE, .name = "commtrace"};
    emit_tracer(cursor, ct_reading_location(&cursor->reading, &lane), "paused", cursor->paused_at, time);
    cursor->paused_at = -1;
    cursor->requests.era++;
}

static void apply_change(struct ct_cursor *cursor, const struct ct_change *change)
{
    int64_t time = ct_cursor_time(cursor, (uint64_t)change->ticks);
    switch (change->kind) {
    case CT_CHANGE_OBJECT:
        ct_cursor_bind_object(cursor, &cursor->reading.source->objects[change->value]);
        break;
    case CT_CHANGE_THREAD: {
        struct ct_cursor_thread *thread = &cursor->threads[change->value];
        if (thread->call.function == NULL)
            ct_ranges_cut(cursor, thread, thread->now, false);
        break;
    }
    case CT_CHANGE_PAUSE:
        cursor->paused_at = cursor->paused_at < 0 ? time : cursor->paused_at;
        break;
    case CT_CHANGE_RESUME:
        end_pause(cursor, time);
        break;
    case CT_CHANGE_DOUBT:
        ct_reading_doubt(&cursor->reading, change->value);
        break;
    case CT_CHANGE_HIDDEN_WAITS:
        cursor->requests.waits_are_hidden = true;
        break;
    }
}

/* Closes one thing that is still open where the journal ends. False when nothing is left. */
static bool finish(struct ct_cursor *cursor)
{
    if (cursor->is_finished)
        return false;
    if (cursor->change != cursor->changes_end) {
        apply_change(cursor, cursor->change++);
        return true;
    }
    for (size_t i = 0; cursor->finished_count == 0 && i < cursor->thread_count; i++)
        cursor->end = cursor->threads[i].now > cursor->end ? cursor->threads[i].now : cursor->end;
    if (cursor->finished_count < cursor->thread_count) {
        struct ct_cursor_thread *thread = &cursor->threads[cursor->finished_count++];
        if (thread->call.function != NULL)
            end_call(cursor, thread, cursor->end, CT_EVENT_CUT_SHORT);
        if (thread->is_in_gap)
            end_gap(cursor, thread, cursor->end);
        ct_ranges_cut(cursor, thread, cursor->end, true);
        return true;
    }
    end_pause(cursor, cursor->end);
    if (cursor->gpu != NULL)
        ct_gpu_stage_finish(cursor->gpu);
    cursor->is_finished = true;
    return true;
}

CT_INLINE bool step(struct ct_cursor *cursor)
{
    if (CT_UNLIKELY(cursor->heap.count == 0))
        return finish(cursor);
    struct ct_heap_entry *first = cursor->heap.entries;
    if (CT_UNLIKELY(cursor->change != cursor->changes_end && cursor->change->ticks <= first->time)) {
        apply_change(cursor, cursor->change++);
        return true;
    }
    struct ct_cursor_thread *thread = &cursor->threads[first->index];
    read_record(cursor, thread);
    if (CT_UNLIKELY(thread->journal == NULL)) {
        ct_heap_pop(&cursor->heap);
    } else if (CT_LIKELY(thread->record.type != CT_RECORD_GAP)) {
        first->time = ct_ticks_limit(thread->record.time);
        ct_heap_sink(&cursor->heap, 0);
    }
    return true;
}

const struct ct_event *ct_cursor_next(struct ct_cursor *cursor)
{
    do {
        if (cursor->has_call) {
            cursor->has_call = false;
            return &cursor->call;
        }
        if (CT_UNLIKELY(arrlen(cursor->queue) > 0)) {
            if (cursor->queue_taken < arrlenu(cursor->queue))
                return &cursor->queue[cursor->queue_taken++];
            arrdeln(cursor->queue, 0, cursor->queue_taken);
            cursor->queue_taken = 0;
        }
        const struct ct_event *event = cursor->gpu != NULL ? ct_gpu_stage_next(cursor->gpu) : NULL;
        if (event != NULL)
            return event;
    } while (step(cursor));
    ct_reading_publish(&cursor->reading);
    return NULL;
}
