/* Opens and closes a resolver. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/resolve/gpu/stage.h"
#include "lib/resolve/resolver_state.h"

static void open_thread(struct ct_resolver *resolver, uint32_t index)
{
    const struct ct_recording *recording = resolver->reading.recording;
    struct ct_resolver_thread *thread = &resolver->threads[index];
    bool has_stream = index < arrlenu(recording->threads);
    char name[32];
    snprintf(name, sizeof(name), "thread %u", index);
    struct ct_location wanted = {.kind = CT_LOCATION_THREAD, .name = name, .stream = index};
    if (has_stream && recording->threads[index].name != NULL)
        wanted.name = recording->threads[index].name;
    thread->location = ct_reading_location(&resolver->reading, &wanted);
    thread->now = thread->busy_until = thread->lane_busy_until = recording->process->begin;
    thread->ledger = resolver->reading.ledger;
    if (!has_stream)
        return;

    thread->journal = ct_journal_cursor_open(recording->journal, ct_journal_info(recording->journal)->streams[index]);
    ct_resolver_advance(thread);
    int64_t ticks = thread->record.type == CT_RECORD_GAP ? 0 : ct_ticks_limit(thread->record.time);
    if (thread->journal != NULL)
        resolver->heap.entries[resolver->heap.count++] = (struct ct_heap_entry){ticks, index};
}

static void open_gpu_stage(struct ct_resolver *resolver)
{
    const struct ct_recording *recording = resolver->reading.recording;
    resolver->gpu = ct_gpu_stage_open(&resolver->reading);
    if (!recording->has_gpu_definitions)
        return;
    struct ct_journal_cursor *definitions = ct_journal_cursor_open(recording->journal, CT_STREAM_DEFINITIONS);
    struct ct_record record;
    for (size_t count = 0; count < CT_MAX_DEFINITIONS && ct_journal_cursor_next(definitions, &record); count++)
        if (record.type == CT_RECORD_NOTE && record.kind >= CT_FIRST_GPU_KIND)
            ct_gpu_stage_define(resolver->gpu, &record);
    ct_journal_cursor_close(definitions);
}

static void emit_dropped(struct ct_resolver *resolver, const struct ct_process *process)
{
    static const char name[] = "dropped records";
    const struct ct_location lane = {.kind = CT_LOCATION_LANE, .name = "COMMTRACE_KEEP"};
    ct_resolver_emit(resolver, CT_EVENT_TRACER, ct_reading_location(&resolver->reading, &lane),
                     ct_reading_region(&resolver->reading, CT_REGION_TRACER, CT_LIBRARY_TRACER, name, sizeof(name) - 1),
                     process->begin, process->kept_from, CT_EVENT_GAP);
}

struct ct_resolver *ct_resolver_open(struct ct_trace *trace, const struct ct_process *process)
{
    return ct_resolver_open_with(trace, process, NULL);
}

struct ct_resolver *ct_resolver_open_with(struct ct_trace *trace, const struct ct_process *process,
                                          struct ct_ledger *ledger)
{
    struct ct_resolver *resolver = ct_memory_allocate(1, sizeof(*resolver));
    ct_reading_open(trace, process, &resolver->reading);
    resolver->reading.ledger = ledger;
    struct ct_recording *recording = resolver->reading.recording;
    resolver->paused_at = resolver->blind_since = -1;
    resolver->end = process->end;
    resolver->change = recording->changes;
    resolver->changes_end = recording->changes != NULL ? recording->changes + arrlen(recording->changes) : NULL;

    /* Until its first definition, a handle means what that one says. */
    for (size_t i = arrlenu(recording->objects); i-- > 0;)
        ct_resolver_bind_object(resolver, &recording->objects[i]);

    resolver->thread_count = recording->threads != NULL ? arrlenu(recording->threads) : 1;
    resolver->threads = ct_memory_allocate(resolver->thread_count, sizeof(*resolver->threads));
    resolver->heap.entries = ct_memory_allocate(resolver->thread_count, sizeof(*resolver->heap.entries));
    for (uint32_t i = 0; i < resolver->thread_count; i++)
        open_thread(resolver, i);
    ct_heap_order(&resolver->heap);
    if (process->kept_from != 0 && ct_journal_info(recording->journal)->has_dropped)
        emit_dropped(resolver, process);
    if (recording->imported != NULL)
        resolver->imports = ct_imports_open(&resolver->reading);
    if (recording->needs_gpu_stage)
        open_gpu_stage(resolver);
    return resolver;
}

void ct_resolver_close(struct ct_resolver *resolver)
{
    if (resolver == NULL)
        return;
    if (resolver->gpu != NULL)
        ct_gpu_stage_close(resolver->gpu);
    for (size_t i = 0; i < resolver->thread_count; i++) {
        struct ct_resolver_thread *thread = &resolver->threads[i];
        if (thread->journal != NULL)
            ct_journal_cursor_close(thread->journal);
        ct_open_call_free(&thread->call);
        ct_open_calls_free(&thread->joined);
        ct_open_calls_free(&thread->interrupted);
        ct_lists_free(thread);
        arrfree(thread->popped);
    }
    ct_imports_close(resolver->imports);
    free(resolver->threads);
    free(resolver->heap.entries);
    ct_map_free(&resolver->objects);
    ct_map_free(&resolver->requests.by_handle);
    ct_slabs_free(&resolver->requests.pool);
    ct_map_free_all(&resolver->ranges.stacks);
    ct_map_free(&resolver->ranges.started);
    ct_slabs_free(&resolver->ranges.pool);
    arrfree(resolver->ranges.lanes);
    arrfree(resolver->own_operations);
    arrfree(resolver->blas);
    arrfree(resolver->unknown_function);
    arrfree(resolver->misuses);
    arrfree(resolver->queue);
    ct_reading_close(&resolver->reading);
    free(resolver);
}

void ct_resolver_listen(struct ct_resolver *resolver, ct_transfer_fn *listener, void *context)
{
    if (resolver->gpu != NULL)
        ct_gpu_stage_listen(resolver->gpu, listener, context);
    if (resolver->imports != NULL)
        ct_imports_listen(resolver->imports, listener, context);
}
