/* What a pass needs of a resolver between two turns: how far it has got, and that it takes little memory. */
#include <sys/param.h>

#include "lib/base/squeeze.h"
#include "lib/resolve/gpu/stage.h"
#include "lib/resolve/resolver_state.h"

/* The records that all parked resolvers together keep at hand, so that they need not open a file at every turn. */
#define READ_AHEAD_BYTES (32 << 20)

int64_t ct_resolver_earliest(const struct ct_resolver *resolver)
{
    int64_t earliest = resolver->gpu != NULL ? ct_gpu_stage_earliest(resolver->gpu) : INT64_MAX;
    if (resolver->imports != NULL)
        earliest = MIN(earliest, ct_imports_earliest(resolver->imports));
    for (size_t i = 0; i < resolver->thread_count; i++) {
        const struct ct_resolver_thread *thread = &resolver->threads[i];
        if (thread->call.function != NULL)
            earliest = MIN(earliest, thread->call.begin);
        else if (thread->journal != NULL)
            earliest = MIN(earliest, MAX(thread->now, ct_resolver_time(resolver, thread->record.time)));
    }
    return earliest;
}

static struct ct_parked_resolver *squeeze(struct ct_resolver *resolver)
{
    size_t thread_bytes = resolver->thread_count * sizeof *resolver->threads;
    uint8_t *room = ct_memory_allocate_raw(CT_SQUEEZE_ROOM(sizeof *resolver + thread_bytes));
    uint8_t *end = ct_squeeze(resolver->threads, thread_bytes, ct_squeeze(resolver, sizeof *resolver, room));
    void *parked = memcpy(ct_memory_allocate(1, (size_t)(end - room) + CT_SQUEEZE_MARGIN), room, (size_t)(end - room));
    free(room);
    free(resolver->threads);
    free(resolver);
    return parked;
}

static struct ct_resolver *unsqueeze(struct ct_parked_resolver *parked)
{
    struct ct_resolver *resolver = ct_memory_allocate_raw(sizeof *resolver);
    const uint8_t *threads = ct_unsqueeze((const uint8_t *)parked, sizeof *resolver, resolver);
    size_t thread_bytes = resolver->thread_count * sizeof *resolver->threads;
    resolver->threads = ct_memory_allocate_raw(thread_bytes);
    ct_unsqueeze(threads, thread_bytes, resolver->threads);
    free(parked);
    return resolver;
}

struct ct_parked_resolver *ct_resolver_park(struct ct_resolver *resolver)
{
    size_t share = READ_AHEAD_BYTES / resolver->reading.trace->info.process_count / MAX(resolver->heap.count, 1);
    for (size_t i = 0; i < resolver->thread_count; i++) {
        struct ct_resolver_thread *thread = &resolver->threads[i];
        if (thread->journal != NULL)
            ct_journal_cursor_park(thread->journal, &thread->record, share);
        if (thread->call.function == NULL)
            ct_open_call_free(&thread->call);
    }
    if (resolver->requests.count == 0) {
        ct_slabs_free(&resolver->requests.pool);
        ct_map_free(&resolver->requests.by_handle);
    }
    arrfree(resolver->own_operations);
    if (resolver->queue_taken == arrlenu(resolver->queue)) {
        arrfree(resolver->queue);
        resolver->queue_taken = 0;
    }
    free(resolver->reading.recent_regions);
    resolver->reading.recent_regions = NULL;
    return squeeze(resolver);
}

struct ct_resolver *ct_resolver_wake(struct ct_parked_resolver *parked)
{
    struct ct_resolver *resolver = unsqueeze(parked);
    if (resolver->gpu != NULL)
        ct_gpu_stage_move(resolver->gpu, &resolver->reading);
    if (resolver->imports != NULL)
        ct_imports_move(resolver->imports, &resolver->reading);
    for (size_t i = 0; i < resolver->thread_count; i++)
        if (resolver->threads[i].journal != NULL)
            ct_journal_cursor_wake(resolver->threads[i].journal, &resolver->threads[i].record);
    return resolver;
}
