/* Opens and closes a cursor. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/trace/cursor_state.h"
#include "lib/trace/gpu/stage.h"

static void open_thread(struct ct_cursor *cursor, uint32_t index)
{
    const struct ct_source *source = cursor->reading.source;
    struct ct_cursor_thread *thread = &cursor->threads[index];
    bool has_stream = index < arrlenu(source->threads);
    char name[32];
    snprintf(name, sizeof(name), "thread %u", index);
    struct ct_location wanted = {.kind = CT_LOCATION_THREAD, .name = name, .stream = index};
    if (has_stream && source->threads[index].name != NULL)
        wanted.name = source->threads[index].name;
    thread->location = ct_reading_location(&cursor->reading, &wanted);
    thread->now = thread->busy_until = thread->lane_busy_until = source->process->begin;
    if (!has_stream)
        return;

    thread->journal = ct_journal_cursor_open(source->journal, ct_journal_info(source->journal)->streams[index]);
    ct_thread_advance(thread);
    int64_t ticks = thread->record.type == CT_RECORD_GAP ? 0 : ct_ticks_limit(thread->record.time);
    if (thread->journal != NULL)
        cursor->heap.entries[cursor->heap.count++] = (struct ct_heap_entry){ticks, index};
}

static void open_gpu_stage(struct ct_cursor *cursor)
{
    const struct ct_source *source = cursor->reading.source;
    cursor->gpu = ct_gpu_stage_open(&cursor->reading);
    if (!source->has_gpu_definitions)
        return;
    struct ct_journal_cursor *definitions = ct_journal_cursor_open(source->journal, CT_STREAM_DEFINITIONS);
    struct ct_record record;
    for (size_t count = 0; count < CT_MAX_DEFINITIONS && ct_journal_cursor_next(definitions, &record); count++)
        if (record.type == CT_RECORD_NOTE && record.kind >= CT_FIRST_GPU_KIND)
            ct_gpu_stage_define(cursor->gpu, &record);
    ct_journal_cursor_close(definitions);
}

static void emit_dropped(struct ct_cursor *cursor, const struct ct_process *process)
{
    static const char name[] = "dropped records";
    const struct ct_location lane = {.kind = CT_LOCATION_LANE, .name = "COMMTRACE_KEEP"};
    ct_cursor_emit(cursor, CT_EVENT_TRACER, ct_reading_location(&cursor->reading, &lane),
                   ct_reading_region(&cursor->reading, CT_REGION_TRACER, CT_LIBRARY_TRACER, name, sizeof(name) - 1),
                   process->begin, process->kept_from, CT_EVENT_GAP);
}

struct ct_cursor *ct_cursor_open(struct ct_trace *trace, const struct ct_process *process)
{
    struct ct_cursor *cursor = ct_memory_allocate(1, sizeof(*cursor));
    ct_reading_open(trace, process, &cursor->reading);
    struct ct_source *source = cursor->reading.source;
    cursor->paused_at = -1;
    cursor->end = process->end;
    cursor->change = source->changes;
    cursor->changes_end = source->changes != NULL ? source->changes + arrlen(source->changes) : NULL;

    /* Until its first definition, a handle means what that one says. */
    for (size_t i = arrlenu(source->objects); i-- > 0;)
        ct_cursor_bind_object(cursor, &source->objects[i]);

    cursor->thread_count = source->threads != NULL ? arrlenu(source->threads) : 1;
    cursor->threads = ct_memory_allocate(cursor->thread_count, sizeof(*cursor->threads));
    cursor->heap.entries = ct_memory_allocate(cursor->thread_count, sizeof(*cursor->heap.entries));
    for (uint32_t i = 0; i < cursor->thread_count; i++)
        open_thread(cursor, i);
    ct_heap_order(&cursor->heap);
    if (process->kept_from != 0)
        emit_dropped(cursor, process);
    if (source->needs_gpu_stage)
        open_gpu_stage(cursor);
    return cursor;
}

void ct_cursor_close(struct ct_cursor *cursor)
{
    if (cursor == NULL)
        return;
    if (cursor->gpu != NULL)
        ct_gpu_stage_close(cursor->gpu);
    for (size_t i = 0; i < cursor->thread_count; i++) {
        struct ct_cursor_thread *thread = &cursor->threads[i];
        if (thread->journal != NULL)
            ct_journal_cursor_close(thread->journal);
        arrfree(thread->call.parts);
        arrfree(thread->call.handles);
        arrfree(thread->call.completions);
        arrfree(thread->popped);
    }
    free(cursor->threads);
    free(cursor->heap.entries);
    ct_table_free(&cursor->objects);
    ct_table_free(&cursor->requests.by_handle);
    ct_pool_free(&cursor->requests.pool);
    ct_table_free_all(&cursor->ranges.stacks);
    ct_table_free(&cursor->ranges.started);
    ct_pool_free(&cursor->ranges.pool);
    arrfree(cursor->ranges.lanes);
    arrfree(cursor->operations);
    arrfree(cursor->blas);
    arrfree(cursor->queue);
    ct_reading_close(&cursor->reading);
    free(cursor);
}
