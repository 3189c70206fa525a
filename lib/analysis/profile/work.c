/* The gaps between a thread's events go to its innermost open range, and so does the compute that it launches. */
#include "lib/analysis/profile/work.h"

#include "lib/base/memory.h"
#include "lib/model/activity.h"

/* For each process. Later names are most likely those with a step's number in them. */
#define RANGE_LIMIT 512

struct thread {
    const struct ct_region **open;
    int64_t idle_since;
};

struct time_in {
    const struct ct_region *range;
    int64_t ns;
};

struct ct_working_process {
    struct thread *threads;
    struct ct_map times; /* by the index of the range */
};

static void add(struct ct_working_process *process, const struct ct_region *range, int64_t ns)
{
    struct ct_key key = {.low = range->index};
    struct time_in *time = process->times.count < RANGE_LIMIT ? ct_map_obtain(&process->times, key, sizeof *time)
                                                              : ct_map_get(&process->times, key);
    if (time != NULL)
        *time = (struct time_in){range, time->ns + ns};
}

static void read_event(struct ct_working_process *process, const struct ct_event *event, bool is_selected)
{
    if (event->kind == CT_EVENT_GPU) {
        if (is_selected && event->cause.range && !(event->flags & CT_EVENT_UNTIMED) && !ct_activity_communicates(event))
            add(process, event->cause.range, event->end - event->begin);
        return;
    }
    if (event->location->kind != CT_LOCATION_THREAD)
        return;

    struct thread *thread = CT_ARRAY_AT(process->threads, event->location->index);
    int64_t idle_until = event->kind == CT_EVENT_RANGE_END ? event->end : event->begin;
    if (is_selected && arrlenu(thread->open) > 0)
        add(process, arrlast(thread->open), idle_until - thread->idle_since);
    thread->idle_since = event->end;
    if (event->kind == CT_EVENT_RANGE_BEGIN)
        arrput(thread->open, event->region);
    else if (event->kind == CT_EVENT_RANGE_END && arrlenu(thread->open) > 0)
        (void)arrpop(thread->open);
}

static void take_events(void *part, const struct ct_batch *batch)
{
    struct ct_working_process *process = &((struct ct_work *)part)->processes[batch->process->index];
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        if (event->kind != CT_EVENT_CALL || event->range != NULL)
            read_event(process, event, batch->is_selected);
}

static void move(void *whole, uint32_t index, struct ct_wire *wire)
{
    struct ct_working_process *process = &((struct ct_work *)whole)->processes[index];
    size_t count = ct_wire_count(wire, process->times.count);
    for (size_t i = 0; count > 0; i++) {
        const struct time_in *own = wire->is_read ? &(struct time_in){0} : process->times.entries[i].value;
        if (own == NULL)
            continue;
        struct time_in time = *own;
        CT_WIRE(wire, time.ns);
        ct_wire_region(wire, &time.range);
        if (wire->is_read)
            add(process, time.range, time.ns);
        count--;
    }
}

const struct ct_region *ct_work_excess(const struct ct_work *work, uint32_t process, int64_t *ns)
{
    const struct ct_map *times = &work->processes[process].times;
    const struct ct_region *most = NULL;
    *ns = 0;
    for (size_t i = 0; i < times->capacity && work->process_count > 1; i++) {
        const struct time_in *own = times->entries[i].value;
        if (own == NULL || own->ns < *ns)
            continue;
        int64_t all = 0;
        for (size_t other = 0; other < work->process_count; other++) {
            const struct time_in *time = ct_map_get(&work->processes[other].times, times->entries[i].key);
            all += time != NULL ? time->ns : 0;
        }
        int64_t excess = own->ns - (all - own->ns) / (int64_t)(work->process_count - 1);
        if (excess > *ns || (excess == *ns && most != NULL && strcmp(own->range->name, most->name) < 0)) {
            *ns = excess;
            most = own->range;
        }
    }
    return most;
}

static void open_work(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_work *work = self;
    work->process_count = scope->info->process_count;
    work->is_whole = self == whole;
    work->processes = work->is_whole ? ct_memory_allocate(work->process_count, sizeof *work->processes)
                                     : ((struct ct_work *)whole)->processes;
}

static void close_work(void *self)
{
    struct ct_work *work = self;
    if (!work->is_whole)
        return;
    for (size_t i = 0; i < work->process_count; i++) {
        for (size_t j = 0; j < arrlenu(work->processes[i].threads); j++)
            arrfree(work->processes[i].threads[j].open);
        arrfree(work->processes[i].threads);
        ct_map_free_all(&work->processes[i].times);
    }
    free(work->processes);
}

const struct ct_analyzer ct_work_analyzer = {open_work, close_work, .any_events = take_events, .move = move};
