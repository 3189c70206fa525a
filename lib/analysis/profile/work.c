/* The gaps between a thread's events go to its innermost open range, and so does the compute that it launches. */
#include "lib/analysis/profile/work.h"

#include "lib/base/array.h"
#include "lib/model/activity.h"

#define RANGE_LIMIT 512

struct thread {
    const struct ct_region **open;
    int64_t idle_since;
};

struct ct_working_process {
    struct thread *threads;
    int64_t *ns; /* by position in `ranges` */
};

static void add(struct ct_work *work, struct ct_working_process *process, const struct ct_region *range, int64_t ns)
{
    uint32_t *number = CT_ARRAY_AT(work->range_numbers, range->index);
    if (*number == 0 && arrlenu(work->ranges) < RANGE_LIMIT) {
        arrput(work->ranges, range);
        *number = (uint32_t)arrlenu(work->ranges);
    }
    if (*number != 0)
        *CT_ARRAY_AT(process->ns, *number - 1) += ns;
}

void ct_work_read(struct ct_work *work, const struct ct_event *event, bool is_selected)
{
    if (event->kind == CT_EVENT_CALL && !event->range)
        return;

    struct ct_working_process *process = CT_ARRAY_AT(work->processes, event->location->process->index);
    if (event->kind == CT_EVENT_GPU) {
        if (is_selected && event->cause.range && !(event->flags & CT_EVENT_UNTIMED) && !ct_activity_communicates(event))
            add(work, process, event->cause.range, event->end - event->begin);
        return;
    }
    if (event->location->kind != CT_LOCATION_THREAD)
        return;

    struct thread *thread = CT_ARRAY_AT(process->threads, event->location->index);
    int64_t idle_until = event->kind == CT_EVENT_RANGE_END ? event->end : event->begin;
    if (is_selected && arrlenu(thread->open) > 0)
        add(work, process, arrlast(thread->open), idle_until - thread->idle_since);
    thread->idle_since = event->end;
    if (event->kind == CT_EVENT_RANGE_BEGIN)
        arrput(thread->open, event->region);
    else if (event->kind == CT_EVENT_RANGE_END && arrlenu(thread->open) > 0)
        (void)arrpop(thread->open);
}

static int64_t time_in(const struct ct_work *work, size_t process, size_t range)
{
    bool known = process < arrlenu(work->processes) && range < arrlenu(work->processes[process].ns);
    return known ? work->processes[process].ns[range] : 0;
}

const struct ct_region *ct_work_excess(const struct ct_work *work, uint32_t process, size_t process_count, int64_t *ns)
{
    const struct ct_region *most = NULL;
    *ns = 0;
    for (size_t range = 0; range < arrlenu(work->ranges) && process_count > 1; range++) {
        int64_t others = 0;
        for (size_t other = 0; other < arrlenu(work->processes); other++)
            others += other == process ? 0 : time_in(work, other, range);
        int64_t excess = time_in(work, process, range) - others / (int64_t)(process_count - 1);
        if (excess > *ns) {
            *ns = excess;
            most = work->ranges[range];
        }
    }
    return most;
}

void ct_work_close(struct ct_work *work)
{
    for (size_t i = 0; i < arrlenu(work->processes); i++) {
        for (size_t j = 0; j < arrlenu(work->processes[i].threads); j++)
            arrfree(work->processes[i].threads[j].open);
        arrfree(work->processes[i].threads);
        arrfree(work->processes[i].ns);
    }
    arrfree(work->processes);
    arrfree(work->ranges);
    arrfree(work->range_numbers);
}
