/* Ends the wait of launches that get no record from CUPTI. Their runs take the plugin's times, or have none. */
#include <string.h>

#include "lib/resolve/gpu/state.h"

#define CARRIED_COPIES 64
#define DEVICE_LIMIT 64

/* The launch of a copy does not tell its stream. */
static bool has_known_queue(const struct ct_launch *launch)
{
    return launch->kind == CT_LAUNCH_KERNEL || launch->kind == CT_LAUNCH_GRAPH || arrlenu(launch->runs) > 0;
}

void ct_gpu_mark_finished(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    struct ct_queue *queue = has_known_queue(launch) ? ct_gpu_queue(stage, launch) : NULL;
    if (queue == NULL || launch->serial <= queue->finished_serial)
        return;
    queue->finished_serial = launch->serial;
    ct_ledger_pin(stage->ledger, CT_PIN_QUEUE, (uintptr_t)queue, launch->unit);
}

/* What the plugin knows of a launch's runs. */
struct progress {
    bool has_started, is_open, is_false;
    int64_t begin, end;
};

static struct progress progress_of(const struct ct_launch *launch)
{
    struct progress progress = {.begin = INT64_MAX, .end = INT64_MIN};
    for (size_t i = 0; i < arrlenu(launch->runs); i++) {
        const struct ct_run *run = launch->runs[i];
        progress.is_open |= run->open_tasks > 0;
        progress.is_false |= run->has_false_times;
        progress.has_started |= run->has_started;
        if (run->has_started && run->begin < progress.begin)
            progress.begin = run->begin;
        if (run->has_finished && run->end > progress.end)
            progress.end = run->end;
    }
    return progress;
}

static bool is_overtaken(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    return ct_gpu_queue(stage, launch)->finished_serial > launch->serial;
}

static bool may_be_running(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    return stage->is_finished && ct_reading_process(stage->reading)->state != CT_PROCESS_EXITED &&
           !is_overtaken(stage, launch);
}

static bool is_pending(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    return launch->role == CT_ROLE_LAUNCH && !launch->has_record && !launch->is_captured && has_known_queue(launch) &&
           may_be_running(stage, launch);
}

static bool is_overdue(const struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    return stage->now - launch->cause.launched >= CT_GPU_DELIVERY_NS;
}

static void mark_stuck(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    struct ct_queue *queue = ct_gpu_queue(stage, launch);
    if (queue->stuck_serial == 0 || launch->serial < queue->stuck_serial)
        queue->stuck_serial = launch->serial;
}

static void keep_older(const struct ct_launch **oldest, const struct ct_launch *launch)
{
    if (*oldest == NULL || launch->serial < (*oldest)->serial)
        *oldest = launch;
}

/* CUPTI completes records in the order of their launches, whatever the stream or the context. So a missing record
 * proves that work has not finished only for the oldest launch. A forced flush tells of all that had not, but most of
 * that only waits for an event of another stream, so just the oldest of each device counts. */
void ct_gpu_find_stuck(struct ct_gpu_stage *stage)
{
    const struct ct_launch *oldest = NULL, *oldest_unfinished[DEVICE_LIMIT] = {0};
    struct ct_launch_list *lists[] = {&stage->lingering, &stage->fresh};
    for (size_t i = 0; i < CT_LENGTH(lists); i++) {
        for (struct ct_launch *launch = TAILQ_FIRST(lists[i]); launch != NULL; launch = TAILQ_NEXT(launch, link)) {
            if (!is_pending(stage, launch))
                continue;
            keep_older(launch->was_unfinished ? &oldest_unfinished[launch->device % DEVICE_LIMIT] : &oldest, launch);
            if (launch->was_running && is_overdue(stage, launch))
                mark_stuck(stage, launch);
        }
    }
    for (size_t i = 0; i < DEVICE_LIMIT; i++) {
        if (oldest_unfinished[i] != NULL)
            mark_stuck(stage, oldest_unfinished[i]);
    }
    if (oldest != NULL && is_overdue(stage, oldest))
        mark_stuck(stage, oldest);
}

/* NCCL stops the clock when a channel's first thread is done. Only in a ring, or for a lone message, is that the end.
 */
static bool may_end_later(const struct ct_launch *launch)
{
    size_t message_count = 0;
    for (size_t i = 0; i < arrlenu(launch->runs); i++) {
        const struct ct_operation *operation = &launch->runs[i]->operation;
        if (ct_op_class(operation->op) == CT_CLASS_POINT)
            message_count++;
        else if (operation->algorithm == NULL || strcmp(operation->algorithm, "RING") != 0)
            return true;
    }
    return message_count > 1;
}

/* Had the rest of the kernel ended too, CUPTI's record would have come by now. */
static bool outlasts_plugin_times(struct ct_gpu_stage *stage, const struct progress *progress,
                                  const struct ct_launch *launch)
{
    return may_end_later(launch) && ct_gpu_queue(stage, launch)->stuck_serial == launch->serial &&
           progress->end <= stage->now - CT_GPU_DELIVERY_NS;
}

static bool take_plugin_times(struct ct_gpu_stage *stage, const struct progress *progress, struct ct_gpu_work *work)
{
    if (!progress->has_started || progress->is_false)
        return false;
    work->begin = progress->begin;
    if (may_be_running(stage, work->launch) &&
        (progress->is_open || outlasts_plugin_times(stage, progress, work->launch))) {
        int64_t end = ct_reading_process(stage->reading)->end;
        work->end = end > work->begin ? end : work->begin;
        work->flags |= CT_EVENT_CUT_SHORT;
    } else if (!progress->is_open && progress->end >= progress->begin) {
        work->end = progress->end;
        ct_gpu_mark_finished(stage, work->launch);
        if (may_end_later(work->launch)) {
            work->flags |= CT_EVENT_MAY_END_LATER;
            ct_reading_warning(stage->reading,
                               "{} NCCL kernels may have ended later than shown, because NCCL times only one thread of "
                               "a tree or of a group of messages. COMMTRACE_GPU=full times them exactly.",
                               1, 0);
        }
    } else {
        return false;
    }
    work->region = ct_gpu_plan_region(stage);
    work->row = ct_gpu_queue_row(stage, work->launch, true);
    return true;
}

static void take_call_times(struct ct_gpu_stage *stage, const struct progress *progress, uint32_t flags,
                            struct ct_gpu_work *work)
{
    const struct ct_launch *launch = work->launch;
    const struct ct_run *first = launch->runs[0];
    struct ct_queue *queue = ct_gpu_queue(stage, launch);
    bool is_behind_stuck = queue->stuck_serial != 0 && queue->stuck_serial < launch->serial;
    if (may_be_running(stage, launch) &&
        (is_behind_stuck || (progress->is_open && !progress->has_started && !progress->is_false)))
        flags = CT_EVENT_NOT_STARTED;
    else if (queue->stuck_serial == launch->serial)
        flags = CT_EVENT_CUT_SHORT;
    work->flags |= CT_EVENT_UNTIMED | flags;
    work->begin = first->cause.launched;
    work->end = first->call_end;
    work->region = arrlenu(launch->runs) == 1 ? first->operation.function : first->cause.function;
    work->row = ct_gpu_queue_row(stage, launch, false);
}

/* Leaves on a launch only the runs that it can show. The others are still to be placed, or never run. */
static void shed_runs(struct ct_gpu_stage *stage, struct ct_launch *launch)
{
    for (size_t i = arrlenu(launch->runs); i-- > 0;) {
        struct ct_run *run = launch->runs[i];
        if (!run->is_submitted || ((run->operation.flags & CT_FLAG_CAPTURED) && !run->is_replay))
            ct_run_move(stage, run, NULL);
    }
}

/* `flags` tell what is known of its progress. */
void ct_gpu_retire(struct ct_gpu_stage *stage, struct ct_launch *launch, uint32_t flags)
{
    ct_launch_hold(launch);
    ct_launch_forget(stage, launch);
    if (!launch->has_record)
        shed_runs(stage, launch);
    if (!launch->has_record && arrlenu(launch->runs) > 0) {
        struct ct_gpu_work *work = ct_gpu_work_new(stage, launch);
        work->flags = launch->is_replay ? CT_EVENT_REPLAYED : 0;
        const struct progress progress = progress_of(launch);
        if (!take_plugin_times(stage, &progress, work))
            take_call_times(stage, &progress, flags, work);
        ct_gpu_work_submit(stage, work);
    }
    ct_launch_drop(stage, launch);
}

/* A kernel may wait for another rank for any length of time, so only later work on its stream ends the hope. */
static bool is_worth_waiting_for(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    if (launch->has_record || launch->is_captured || !has_known_queue(launch))
        return false;
    if (arrlenu(launch->runs) > 0 && !launch->runs[0]->is_submitted)
        return true;
    return !is_overtaken(stage, launch) && (launch->role != CT_ROLE_PLAN || progress_of(launch).is_open);
}

static void expire_list(struct ct_gpu_stage *stage, struct ct_launch_list *list, struct ct_launch_list *next)
{
    struct ct_launch *oldest;
    while ((oldest = TAILQ_FIRST(list)) != NULL) {
        bool is_full = stage->launch_count > CT_GPU_MAX_LAUNCHES;
        if (!is_full && stage->now - oldest->touched < CT_GPU_PATIENCE_NS)
            return;
        if (!is_full && (list == &stage->fresh || is_worth_waiting_for(stage, oldest)))
            ct_launch_list(stage, oldest, next);
        else
            ct_gpu_retire(stage, oldest, 0);
    }
}

void ct_gpu_expire(struct ct_gpu_stage *stage)
{
    if (stage->now - stage->last_expiry < CT_GPU_HOLD_NS && stage->launch_count <= CT_GPU_MAX_LAUNCHES)
        return;
    stage->last_expiry = stage->now;
    ct_gpu_settle_copies(stage, false);
    expire_list(stage, &stage->lingering, &stage->lingering);
    expire_list(stage, &stage->fresh, &stage->lingering);
    expire_list(stage, &stage->unlaunched, &stage->unlaunched);
}

/* Records come in the order of their launches. So of the launches that have one, only the last few can get more. */
void ct_gpu_hold_launches(struct ct_gpu_stage *stage)
{
    size_t copies = 0, graphs = 0;
    struct ct_launch_list *lists[] = {&stage->unlaunched, &stage->fresh, &stage->lingering};
    for (size_t i = 0; i < CT_LENGTH(lists); i++) {
        for (const struct ct_launch *launch = TAILQ_LAST(lists[i], ct_launch_list); launch != NULL;
             launch = TAILQ_PREV(launch, ct_launch_list, link)) {
            bool is_open = false;
            if (!launch->has_record)
                is_open = !launch->is_captured && (stage->now - launch->cause.launched < 2 * CT_GPU_PATIENCE_NS ||
                                                   is_worth_waiting_for(stage, launch));
            else
                is_open =
                    launch->kind == CT_LAUNCH_GRAPH ? graphs++ < CT_GPU_CARRIED_GRAPHS : copies++ < CARRIED_COPIES;
            ct_ledger_hold(stage->ledger, is_open ? launch->unit : 0);
        }
    }
}

void ct_gpu_retire_all(struct ct_gpu_stage *stage)
{
    struct ct_launch_list *lists[] = {&stage->lingering, &stage->fresh, &stage->unlaunched};
    for (size_t i = 0; i < CT_LENGTH(lists); i++) {
        bool never_launched = lists[i] == &stage->unlaunched;
        struct ct_launch *oldest;
        while ((oldest = TAILQ_FIRST(lists[i])) != NULL)
            ct_gpu_retire(stage, oldest, never_launched && may_be_running(stage, oldest) ? CT_EVENT_NOT_STARTED : 0);
    }
}

/* What only the plugin times goes on. */
void ct_gpu_stop_cupti(struct ct_gpu_stage *stage, bool ends_records)
{
    while (!stage->has_task_times && !TAILQ_EMPTY(&stage->unlaunched))
        ct_gpu_retire(stage, TAILQ_FIRST(&stage->unlaunched), 0);
    if (!ends_records)
        return;
    ct_gpu_settle_copies(stage, true);
    struct ct_launch_list *lists[] = {&stage->lingering, &stage->fresh};
    for (size_t i = 0; i < CT_LENGTH(lists); i++) {
        for (struct ct_launch *launch = TAILQ_FIRST(lists[i]), *next = NULL; launch != NULL; launch = next) {
            next = TAILQ_NEXT(launch, link);
            if (launch->role == CT_ROLE_LAUNCH)
                ct_gpu_retire(stage, launch, 0);
        }
    }
}
