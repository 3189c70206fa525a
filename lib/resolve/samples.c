/* Reads the stream of the sampler. No number in it is trusted. */
#include <string.h>
#include <sys/param.h>

#include "lib/base/text.h"
#include "lib/resolve/resolver_state.h"

/* More than a sampler writes in one dump. */
#define MAX_STACKS 1024
#define MAX_STRETCH_US (UINT64_C(1) << 40)

static bool take_words(const struct ct_record *record, enum ct_stack_note kind, size_t size, void *words)
{
    bool is_whole =
        record->type == CT_RECORD_NOTE && record->kind == kind && record->word_count * sizeof(uint64_t) >= size;
    if (is_whole)
        memcpy(words, record->words, size);
    return is_whole;
}

static enum ct_thread_state state_of(uint64_t word)
{
    return word < CT_THREAD_STATE_COUNT ? (enum ct_thread_state)word : CT_THREAD_UNKNOWN;
}

static uint64_t path_of(uint64_t word)
{
    return ct_site_is_path(word) ? word : 0;
}

static int64_t ns_of(uint64_t us)
{
    return (int64_t)MIN(us, MAX_STRETCH_US) * 1000;
}

static bool read_sample(const struct ct_record *record, struct ct_sample *sample)
{
    struct ct_sample_words words;
    if (!take_words(record, CT_NOTE_SAMPLE, sizeof(words), &words))
        return false;
    *sample = (struct ct_sample){.thread_id = (uint32_t)words.thread,
                                 .state = state_of(words.state),
                                 .flags = (uint32_t)words.flags,
                                 .path = path_of(words.path),
                                 .wall_ns = ns_of(words.wall_us),
                                 .cpu_ns = ns_of(words.cpu_us),
                                 .waiting_for_core_ns = ns_of(words.waiting_for_core_us)};
    return true;
}

static int32_t stream_of(const struct ct_recording *recording, uint32_t thread_id)
{
    for (ptrdiff_t i = 0; i < arrlen(recording->threads); i++) {
        if (recording->threads[i].id == thread_id)
            return (int32_t)i;
    }
    return -1;
}

static void *add_element(void *array, size_t count, size_t size)
{
    void *larger = memcpy(ct_memory_allocate(count + 1, size), array, count * size);
    free(array);
    return larger;
}

void ct_resolver_add_samples(struct ct_resolver *resolver)
{
    size_t index = resolver->thread_count++;
    resolver->threads = add_element(resolver->threads, index, sizeof(*resolver->threads));
    resolver->heap.entries = add_element(resolver->heap.entries, index, sizeof(*resolver->heap.entries));
    struct ct_resolver_thread *sampler = &resolver->threads[index];
    sampler->journal = ct_journal_cursor_open(resolver->reading.recording->journal, CT_STREAM_SAMPLES);
    ct_resolver_advance(sampler);
    if (sampler->journal == NULL)
        return;
    int64_t ticks = sampler->record.type == CT_RECORD_GAP ? 0 : ct_ticks_limit(sampler->record.time);
    resolver->heap.entries[resolver->heap.count++] = (struct ct_heap_entry){ticks, (uint32_t)index};
    ct_heap_order(&resolver->heap);
}

void ct_samples_read(struct ct_resolver *resolver)
{
    struct ct_resolver_thread *sampler = &resolver->threads[resolver->thread_count - 1];
    const struct ct_recording *recording = resolver->reading.recording;
    if (read_sample(&sampler->record, &resolver->sample)) {
        int32_t stream = stream_of(recording, resolver->sample.thread_id);
        sampler->now =
            MIN(MAX(sampler->now, ct_resolver_time(resolver, sampler->record.time)), recording->process->end);
        struct ct_event event = {.kind = CT_EVENT_SAMPLE,
                                 .location = resolver->threads[MAX(stream, 0)].location,
                                 .begin = sampler->now,
                                 .end = sampler->now,
                                 .sample = &resolver->sample};
        arrput(resolver->queue, event);
    }
    ct_resolver_advance(sampler);
}

struct dumps {
    const struct ct_reading *reading;
    struct ct_thread_stack *whole, *partial;
    uint64_t number;          /* of the partial one */
    struct ct_map last_looks; /* by thread: its last sample */
};

static void add_stack(struct dumps *dumps, const struct ct_record *record, const struct ct_stack_words *words)
{
    if (words->dump != dumps->number || arrlen(dumps->partial) >= MAX_STACKS)
        arrfree(dumps->partial);
    dumps->number = words->dump;
    const struct ct_recording *recording = dumps->reading->recording;
    struct ct_thread_stack stack = {.pid = (uint32_t)words->pid,
                                    .thread_id = (uint32_t)words->thread,
                                    .stream = stream_of(recording, (uint32_t)words->thread),
                                    .state = state_of(words->state),
                                    .flags = (uint32_t)words->flags,
                                    .lack = words->lack <= CT_LACKS_STILLNESS ? words->lack : CT_LACKS_NOTHING,
                                    .path = path_of(words->path),
                                    .time = ct_reading_time(dumps->reading, record->time)};
    ct_text_clean(record->text, record->text_length, sizeof(stack.name), stack.name);
    arrput(dumps->partial, stack);
    if (arrlenu(dumps->partial) == words->count) {
        arrfree(dumps->whole);
        dumps->whole = dumps->partial;
        dumps->partial = NULL;
    }
}

/* Dumps become rare in a long silence, and the thread may move on without making a call. Say that it was dumped as it
 * loaded a file, and that a later sample finds it on a lock. That sample has fewer frames, but it is the one to show.
 */
static void add_sample(struct dumps *dumps, const struct ct_sample *sample, int64_t time)
{
    struct ct_key key = {.low = sample->thread_id};
    if (dumps->last_looks.count >= MAX_STACKS && ct_map_get(&dumps->last_looks, key) == NULL) {
        ct_map_free_all(&dumps->last_looks);
        dumps->last_looks = (struct ct_map){0};
    }
    struct ct_sample *last = ct_map_obtain(&dumps->last_looks, key, sizeof(*last));
    bool has_moved = last->path != sample->path || (sample->path == 0 && last->state != sample->state);
    *last = *sample;
    for (struct ct_thread_stack *stack = dumps->whole; has_moved && stack != dumps->whole + arrlen(dumps->whole);
         stack++) {
        if (stack->thread_id != sample->thread_id)
            continue;
        stack->path = sample->path;
        stack->state = sample->state;
        stack->flags = sample->flags;
        stack->lack = CT_LACKS_NOTHING;
        stack->time = time;
    }
}

static struct ct_thread_stack *read_dumps(const struct ct_reading *reading)
{
    struct dumps dumps = {.reading = reading};
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(reading->recording->journal, CT_STREAM_SAMPLES);
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record);) {
        struct ct_stack_words words;
        struct ct_sample sample;
        if (take_words(&record, CT_NOTE_STACK, sizeof(words), &words))
            add_stack(&dumps, &record, &words);
        else if (read_sample(&record, &sample))
            add_sample(&dumps, &sample, ct_reading_time(reading, record.time));
    }
    ct_journal_cursor_close(cursor);
    ct_map_free_all(&dumps.last_looks);
    arrfree(dumps.partial);
    return dumps.whole;
}

static struct ct_thread_stack *read_exception(const struct ct_reading *reading)
{
    struct ct_thread_stack *stacks = NULL;
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(reading->recording->journal, CT_STREAM_DEFINITIONS);
    for (struct ct_record record; stacks == NULL && ct_journal_cursor_next(cursor, &record);) {
        if (record.type != CT_RECORD_NOTE || record.kind != CT_DEFINE_EXCEPTION)
            continue;
        struct ct_thread_stack stack = {.pid = reading->recording->pid,
                                        .stream = -1,
                                        .path = path_of(*record.words),
                                        .time = ct_reading_time(reading, record.time),
                                        .is_exception = true};
        ct_text_clean(record.text, record.text_length, sizeof(stack.name), stack.name);
        arrput(stacks, stack);
    }
    ct_journal_cursor_close(cursor);
    return stacks;
}

struct ct_thread_stack *ct_trace_last_stacks(struct ct_trace *trace, const struct ct_process *process)
{
    struct ct_reading *reading = ct_memory_allocate(1, sizeof(*reading));
    ct_reading_open(trace, process, reading);
    struct ct_thread_stack *stacks = read_exception(reading);
    if (stacks == NULL)
        stacks = read_dumps(reading);
    ct_reading_close(reading);
    free(reading);
    return stacks;
}
