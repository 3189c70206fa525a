#include "lib/match/schedule.h"

#include <sys/param.h>

static int64_t time_of(const struct ct_schedule *schedule, const struct ct_progress *progress)
{
    const int64_t *offsets = schedule->host_offsets;
    return ct_time_limit((__int128)progress->reached + (offsets != NULL ? offsets[progress->process->host->index] : 0));
}

void ct_schedule_open(const struct ct_trace *trace, unsigned thread_count, const int64_t *host_offsets,
                      struct ct_schedule *schedule)
{
    *schedule = (struct ct_schedule){.host_offsets = host_offsets, .frontier = {INT64_MIN, INT64_MIN, INT64_MAX}};
    for (size_t i = 0; i < trace->info.process_count; i++) {
        const struct ct_process *process = &trace->info.processes[i];
        if (process->task == trace->team.task)
            arrput(schedule->progress, ((struct ct_progress){process, .reached = process->begin}));
    }
    for (size_t i = 0; i < arrlenu(schedule->progress); i++)
        arrput(schedule->open, &schedule->progress[i]);
    ct_deal_open(thread_count, &schedule->deal);
    ct_schedule_begin_sweep(schedule, INT64_MAX, 0);
}

void ct_schedule_close(struct ct_schedule *schedule)
{
    arrfree(schedule->progress);
    arrfree(schedule->open);
    arrfree(schedule->due);
    ct_deal_close(&schedule->deal);
}

struct ct_progress *ct_schedule_next(struct ct_schedule *schedule, unsigned thread)
{
    size_t next;
    return ct_deal_take_any(&schedule->deal, thread, &next) ? schedule->due[next] : NULL;
}

bool ct_schedule_end_sweep(struct ct_schedule *schedule, uint32_t **ended)
{
    if (!ct_deal_is_over(&schedule->deal))
        return false;
    struct ct_frontier frontier = {INT64_MAX, INT64_MAX, INT64_MAX};
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(schedule->open); i++) {
        struct ct_progress *progress = schedule->open[i];
        if (progress->is_done) {
            arrput(*ended, progress->process->index);
            continue;
        }
        schedule->open[kept++] = progress;
        frontier.reached = MIN(frontier.reached, time_of(schedule, progress));
        frontier.earliest = MIN(frontier.earliest, progress->earliest);
        frontier.horizon = MIN(frontier.horizon, time_of(schedule, progress) + progress->stride);
    }
    arrsetlen(schedule->open, kept);
    schedule->frontier = frontier;
    return true;
}

static void list_due(struct ct_schedule *schedule, int64_t horizon)
{
    ct_array_clear(schedule->due);
    for (size_t i = 0; i < arrlenu(schedule->open); i++)
        if (time_of(schedule, schedule->open[i]) <= horizon)
            arrput(schedule->due, schedule->open[i]);
}

void ct_schedule_begin_sweep(struct ct_schedule *schedule, int64_t horizon, size_t least)
{
    list_due(schedule, horizon);
    if (arrlenu(schedule->due) < least)
        list_due(schedule, INT64_MAX);
    ct_deal_begin(&schedule->deal, arrlenu(schedule->due));
}
