#include "lib/analysis/profile/parts.h"

#include <sys/param.h>

#include "lib/base/memory.h"
#include "lib/model/activity.h"

struct thread {
    struct ct_part_times times;
    /* What `times` come to if the thread moves no more data, so that all from its last shutdown call on is shutdown. */
    struct ct_part_times before_shutdown;
    bool has_started, is_shutting_down, has_moved_data;
};

/* Neighbouring processes are read by different threads, so each has a cache line of its own. */
struct ct_parted_process {
    struct thread *threads; /* an stb_ds array, by location */
} __attribute__((aligned(CT_CACHE_LINE)));

enum ct_part ct_part_of_function(const struct ct_region *function)
{
    if (ct_activity_starts_up(function))
        return CT_PART_START_UP;
    if (ct_activity_shuts_down(function))
        return CT_PART_SHUTDOWN;
    if (function->op == CT_OP_SYNCHRONIZE || (function->op == CT_OP_COPY && !(function->flags & CT_FLAG_ON_STREAM)))
        return CT_PART_AWAITING_GPU;
    if (!ct_activity_function_communicates(function))
        return CT_PART_OTHER_CALLS;
    return ct_op_class(function->op) == CT_CLASS_IO ? CT_PART_FILE : CT_PART_TRANSFER;
}

CT_INLINE enum ct_part part_of_event(struct ct_parts *parts, const struct ct_event *event)
{
    if (CT_UNLIKELY(event->kind == CT_EVENT_TRACER))
        return event->flags & CT_EVENT_STALL ? CT_PART_TRACER : CT_PART_UNSEEN;
    if (CT_UNLIKELY(event->flags & CT_EVENT_CUT_SHORT))
        return CT_PART_UNFINISHED;
    uint8_t *known = CT_ARRAY_AT(parts->of_function, event->region->index);
    if (CT_UNLIKELY(*known == 0))
        *known = (uint8_t)(ct_part_of_function(event->region) + 1);
    return *known - 1;
}

CT_INLINE int64_t share_of(struct ct_window window, int64_t begin, int64_t end)
{
    begin = MAX(begin, window.begin);
    end = MIN(end, window.end);
    return end > begin ? end - begin : 0;
}

static int64_t length_within(const struct ct_parts *parts, int64_t begin, int64_t end)
{
    return share_of(parts->scope->window, begin, end);
}

/* Start-up lasts to the end of the first call that starts a library, and so it takes in all before that call. */
static void follow_lifetime(const struct ct_parts *parts, struct thread *thread, const struct ct_event *event,
                            enum ct_part part)
{
    const struct ct_process *process = event->location->process;
    bool moves_data = ct_activity_is_communication(event->region->op);
    if (part == CT_PART_START_UP && !thread->has_started && !thread->has_moved_data && process->kept_from == 0)
        thread->times = (struct ct_part_times){{[CT_PART_START_UP] = length_within(parts, process->begin, event->end)}};
    if (part == CT_PART_SHUTDOWN && !thread->is_shutting_down) {
        thread->before_shutdown = thread->times;
        thread->before_shutdown.ns[CT_PART_SHUTDOWN] += length_within(parts, event->end, process->end);
    }
    thread->has_started |= part == CT_PART_START_UP;
    thread->has_moved_data |= moves_data;
    thread->is_shutting_down = !moves_data && (thread->is_shutting_down || part == CT_PART_SHUTDOWN);
}

static void take_events(void *self, const struct ct_batch *batch)
{
    struct ct_parts *parts = self;
    struct thread **threads = &parts->processes[batch->process->index].threads, *thread = NULL;
    const struct ct_location *location = NULL;
    struct ct_window window = parts->scope->window;
    for (const struct ct_event *event = batch->first; event != batch->end; event++) {
        if (event->kind != CT_EVENT_CALL && event->kind != CT_EVENT_TRACER)
            continue;
        if (CT_UNLIKELY(thread == NULL || event->location != location)) {
            if (event->location->kind != CT_LOCATION_THREAD)
                continue;
            location = event->location;
            thread = CT_ARRAY_AT(*threads, location->index);
        }
        enum ct_part part = part_of_event(parts, event);
        int64_t ns = share_of(window, event->begin, event->end);
        thread->times.ns[batch->is_selected ? part : CT_PART_UNSEEN] +=
            event->kind == CT_EVENT_CALL ? MIN(event->inside, ns) : ns;
        if (CT_UNLIKELY(!thread->has_moved_data || thread->is_shutting_down || part == CT_PART_SHUTDOWN))
            follow_lifetime(parts, thread, event, part);
    }
}

static void take_wait(void *whole, const struct ct_edge *edge, const struct ct_charge *charge)
{
    struct ct_parts *parts = whole;
    enum ct_part part = ct_part_of_function(edge->place.function);
    if (!(edge->place.function->flags & CT_FLAG_ON_STREAM))
        CT_ARRAY_AT(parts->waits[edge->waiter.process], edge->waiter.location)->ns[part] +=
            MIN(charge->call_ns, length_within(parts, edge->begin, edge->end));
}

static size_t choose_thread(const struct thread *threads)
{
    size_t chosen = 0;
    for (size_t i = 1; i < arrlenu(threads) && !threads[0].has_moved_data; i++) {
        const int64_t *own = threads[i].times.ns, *best = threads[chosen].times.ns;
        if (threads[i].has_moved_data && (chosen == 0 || own[CT_PART_TRANSFER] + own[CT_PART_OTHER_CALLS] >
                                                             best[CT_PART_TRANSFER] + best[CT_PART_OTHER_CALLS]))
            chosen = i;
    }
    return chosen;
}

struct ct_part_times ct_parts_of_process(const struct ct_parts *parts, uint32_t index)
{
    const struct ct_process *process = &parts->scope->info->processes[index];
    const struct thread *threads = parts->processes[index].threads;
    size_t chosen = choose_thread(threads);
    struct ct_part_times times = {0};
    if (threads != NULL)
        times = threads[chosen].is_shutting_down && process->state != CT_PROCESS_RUNNING
                    ? threads[chosen].before_shutdown
                    : threads[chosen].times;
    times.ns[CT_PART_UNSEEN] += length_within(parts, process->begin, process->kept_from);
    for (unsigned part = 0; chosen < arrlenu(parts->waits[index]) && part < CT_PART_COUNT; part++) {
        int64_t ns = parts->waits[index][chosen].ns[part];
        times.ns[part] -= MIN(ns, times.ns[part]);
        times.ns[CT_PART_WAITING] += ns;
    }

    /* Calls that were carried over from the dropped time lie inside it. */
    int64_t rest = length_within(parts, process->begin, process->end);
    for (unsigned part = 0; part < CT_PART_COUNT; part++) {
        times.ns[part] = MIN(times.ns[part], rest);
        rest -= times.ns[part];
    }
    times.ns[CT_PART_COMPUTING] = rest;
    return times;
}

static void move(void *whole, uint32_t process, struct ct_wire *wire)
{
    CT_WIRE_ARRAY(wire, ((struct ct_parts *)whole)->processes[process].threads);
}

static void open_parts(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_parts *parts = self;
    parts->scope = scope;
    if (self != whole) {
        parts->processes = ((struct ct_parts *)whole)->processes;
        return;
    }
    parts->processes = ct_memory_allocate_lines(scope->info->process_count, sizeof *parts->processes);
    parts->waits = ct_memory_allocate(scope->info->process_count, sizeof(struct ct_part_times *));
}

static void close_parts(void *self)
{
    struct ct_parts *parts = self;
    arrfree(parts->of_function);
    if (parts->waits == NULL)
        return;
    for (size_t i = 0; i < parts->scope->info->process_count; i++) {
        arrfree(parts->processes[i].threads);
        arrfree(parts->waits[i]);
    }
    free(parts->processes);
    free(parts->waits);
}

const struct ct_analyzer ct_parts_analyzer = {open_parts, close_parts, .any_events = take_events, .wait = take_wait,
                                              .move = move};
