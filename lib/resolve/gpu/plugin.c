/* What NCCL's profiler plugin adds: the kernel of each operation, its algorithm, and its own GPU times. */
#include <stdlib.h>

#include "lib/resolve/gpu/state.h"

/* The most that a GPU's clock is taken to fall behind the host's: 1 part in this many. */
#define CLOCK_DRIFT_PARTS 20000

#define CLOCK_SLACK_NS 50000

struct task {
    struct ct_run *run;
    uint64_t channels_left;
    int64_t announced; /* for a replay, by a host node that runs before its kernel */
};

/* Host time minus GPU time, as of a host time. */
struct gpu_clock {
    bool is_set;
    bool has_lost_count; /* see is_false */
    int64_t offset, at;
};

static void note_ticket(struct ct_gpu_stage *stage, const uint64_t *word, const struct ct_cause *origin)
{
    struct ct_gpu_thread *thread = ct_gpu_thread(stage, origin->location);
    if (origin->call == 0 || word[0] == 0 || thread->ticketed != NULL)
        return;
    thread->ticketed = ct_run_new();
    thread->ticketed->unit = ct_ledger_current(stage->ledger);
    thread->ticketed->ticket = word[0];
    thread->ticketed->context = word[1];
    *ct_map_place(&stage->tickets, ct_gpu_key(word[0])) = thread->ticketed;
}

static void note_announcement(struct ct_gpu_stage *stage, const uint64_t *word, const struct ct_cause *origin)
{
    struct ct_gpu_thread *thread = ct_gpu_thread(stage, origin->location);
    thread->next_context = word[0];
    thread->announcement_unit = ct_ledger_current(stage->ledger);
    ct_launch_drop(stage, thread->newest);
    thread->newest = NULL;
}

static void set_choice(struct ct_run *run, const uint64_t *word, bool is_first_task)
{
    static const char *const algorithms[] = {NULL, CT_NCCL_ALGORITHMS};
    static const char *const protocols[] = {NULL, CT_NCCL_PROTOCOLS};
    run->operation.algorithm = word[2] < CT_LENGTH(algorithms) ? algorithms[word[2]] : NULL;
    run->operation.protocol = word[3] < CT_LENGTH(protocols) ? protocols[word[3]] : NULL;
    if (is_first_task || word[4] > run->operation.channels)
        run->operation.channels = (uint32_t)word[4];
}

/* The launch of a plan: the kernel that its thread has just launched, or a stand-in if only the plugin times it. */
static struct ct_launch *launch_of_plan(struct ct_gpu_stage *stage, uint64_t plan, const struct ct_cause *origin)
{
    struct ct_gpu_thread *thread = ct_gpu_thread(stage, origin->location);
    if (thread->plan == plan)
        return thread->plan_launch;
    ct_launch_drop(stage, thread->plan_launch);
    thread->plan = plan;
    thread->plan_launch = NULL;
    /* A sample may have begun or ended since the launch, so an announced one is judged by whether it was seen. */
    bool was_unseen = thread->next_context != 0;
    ct_ledger_tie(stage->ledger, ct_ledger_current(stage->ledger), was_unseen ? thread->announcement_unit : 0);
    thread->next_context = 0;
    struct ct_launch *newest = thread->newest;
    if (newest != NULL && newest->kind == CT_LAUNCH_KERNEL && (stage->has_cupti || newest->context != 0)) {
        thread->plan_launch = newest;
        thread->newest = NULL;
        newest->is_planned = newest->role == CT_ROLE_LAUNCH && newest->context != 0;
        ct_gpu_unclaim(stage, newest);
    } else if (stage->has_task_times && (was_unseen || !stage->has_cupti)) {
        thread->plan_launch = ct_launch_new(stage, CT_ROLE_PLAN, origin);
        ct_launch_list(stage, thread->plan_launch, &stage->fresh);
    }
    return thread->plan_launch;
}

/* The replay of `captured` that a plan runs, or NULL. */
static struct ct_run *replay_in_plan(struct ct_gpu_stage *stage, struct ct_run *captured, uint64_t plan,
                                     struct ct_launch *launch)
{
    if (captured->newest_plan == plan)
        return captured->newest_replay;
    ct_run_drop(stage, captured->newest_replay);
    captured->newest_plan = plan;
    captured->newest_replay = NULL;
    if (arrlenu(captured->replays) > 0) {
        captured->newest_replay = captured->replays[0];
        arrdel(captured->replays, 0);
    } else if (launch != NULL && launch->role == CT_ROLE_PLAN && launch->list != NULL) {
        launch->is_replay = true;
        captured->newest_replay = ct_run_hold(ct_gpu_replay_run(stage, captured, launch));
    }
    return captured->newest_replay;
}

static bool can_take_runs(const struct ct_launch *launch)
{
    return launch != NULL && (launch->role == CT_ROLE_NODE || launch->list != NULL || launch->has_record);
}

static void place(struct ct_gpu_stage *stage, struct ct_run *run, struct ct_launch *launch,
                  const struct ct_cause *origin)
{
    struct ct_launch *former = run->launch;
    bool was_shown = run->is_submitted && former == NULL;
    if (can_take_runs(launch) && !was_shown) {
        ct_run_move(stage, run, launch);
    } else if (former != NULL && former->list == &stage->unlaunched && run->cause.location == origin->location) {
        /* The plugin itself recorded this call, on a thread that launches nothing. */
        ct_gpu_retire(stage, former, 0);
    }
}

static void note_task(struct ct_gpu_stage *stage, const uint64_t *word, const struct ct_cause *origin)
{
    struct ct_launch *launch = launch_of_plan(stage, word[1], origin);
    struct ct_run *run = ct_map_get(&stage->tickets, ct_gpu_key(word[0]));
    if (run == NULL)
        return;
    ct_run_hold(run);
    set_choice(run, word, !run->is_planned);
    run->is_planned = true;

    struct ct_run *timed = run;
    bool is_capture = launch != NULL && launch->role == CT_ROLE_NODE;
    if (run->is_submitted && (run->operation.flags & CT_FLAG_CAPTURED) && !is_capture)
        timed = replay_in_plan(stage, run, word[1], launch);
    else
        place(stage, run, launch, origin);

    ct_gpu_expect_transfers(stage, timed != NULL ? timed : run, word[6], word[7]);
    ct_ledger_touch(stage->ledger, launch != NULL ? launch->unit : 0);
    ct_ledger_touch(stage->ledger, timed != NULL ? timed->unit : 0);
    if (timed != NULL && word[5] != 0 && stage->tasks.count < CT_GPU_MAX_LAUNCHES) {
        struct task *task = ct_map_obtain(&stage->tasks, ct_gpu_key(word[5]), sizeof *task);
        if (task->run == NULL) {
            timed->open_tasks++;
            *task = (struct task){ct_run_hold(timed), word[4], stage->now};
        }
    }
    ct_run_drop(stage, run);
}

/* A note is never written before what it tells, so the smallest lag seen lately is the best guess of the offset. */
static int64_t host_time(struct ct_gpu_stage *stage, uint64_t context, uint64_t gpu_time)
{
    int64_t gpu = (int64_t)(gpu_time & (UINT64_MAX >> 3));
    struct gpu_clock *clock = ct_map_obtain(&stage->clocks, ct_gpu_key(context), sizeof *clock);
    int64_t carried_on = gpu + clock->offset + (stage->now - clock->at) / CLOCK_DRIFT_PARTS;
    if (clock->is_set && carried_on < stage->now)
        return carried_on;
    *clock = (struct gpu_clock){true, clock->has_lost_count, stage->now - gpu, stage->now};
    ct_ledger_pin(stage->ledger, CT_PIN_CLOCK, context, ct_ledger_current(stage->ledger));
    return stage->now;
}

/* NCCL reads the times from a ring by a count of its own. It loses that count for good when a graph is replayed after a
 * plain call on the same communicator, and then gives zeros or the times of earlier tasks. */
static bool is_false(struct ct_gpu_stage *stage, const struct task *task, const uint64_t *word, int64_t begin)
{
    struct gpu_clock *clock = ct_map_get(&stage->clocks, ct_gpu_key(word[1]));
    ct_ledger_touch(stage->ledger, task->run->unit);
    if (!clock->has_lost_count && task->run->is_replay && (word[2] == 0 || begin + CLOCK_SLACK_NS < task->announced)) {
        clock->has_lost_count = true;
        ct_ledger_hold(stage->ledger, task->run->unit);
        ct_ledger_hold(stage->ledger, ct_ledger_pinned(stage->ledger, CT_PIN_CLOCK, word[1]));
    }
    if (!task->run->has_false_times && (clock->has_lost_count || word[2] == 0)) {
        ct_reading_warning(stage->reading,
                           "{} operations lack NCCL's own times, because NCCL gives false ones once a communicator "
                           "mixes CUDA graphs and plain calls. COMMTRACE_GPU=full times their kernels.",
                           1, 0);
        task->run->has_false_times = true;
        task->run->has_started = task->run->has_finished = false;
    }
    return task->run->has_false_times;
}

static void note_started(struct ct_gpu_stage *stage, const uint64_t *word)
{
    int64_t begin = host_time(stage, word[1], word[2]);
    const struct task *task = ct_map_get(&stage->tasks, ct_gpu_key(word[0]));
    if (task != NULL && !is_false(stage, task, word, begin) && !task->run->has_started) {
        task->run->has_started = true;
        task->run->begin = begin;
    }
}

static bool has_open_tasks(const struct ct_launch *launch)
{
    for (size_t i = 0; i < arrlenu(launch->runs); i++) {
        if (launch->runs[i]->open_tasks > 0 || !launch->runs[i]->is_submitted)
            return true;
    }
    return false;
}

static void note_finished(struct ct_gpu_stage *stage, const uint64_t *word)
{
    int64_t end = host_time(stage, word[1], word[2] + word[3]);
    int64_t begin = end - (int64_t)(word[3] & (UINT64_MAX >> 8));
    struct task *task = ct_map_get(&stage->tasks, ct_gpu_key(word[0]));
    if (task == NULL)
        return;
    struct ct_run *run = task->run;
    if (!is_false(stage, task, word, begin)) {
        run->begin = run->has_finished && run->begin < begin ? run->begin : begin;
        run->end = run->has_finished && run->end > end ? run->end : end;
        run->has_started = run->has_finished = true;
    }
    if (word[4] < task->channels_left) {
        task->channels_left -= word[4];
        return;
    }

    free(ct_map_take(&stage->tasks, ct_gpu_key(word[0])));
    struct ct_launch *plan = run->launch;
    if (--run->open_tasks == 0 && plan != NULL && plan->role == CT_ROLE_PLAN && plan->list != NULL &&
        !has_open_tasks(plan))
        ct_gpu_retire(stage, plan, 0);
    ct_run_drop(stage, run);
}

void ct_gpu_note_plugin(struct ct_gpu_stage *stage, const struct ct_record *note, const struct ct_cause *origin)
{
    switch (note->kind) {
    case CT_NOTE_NCCL_TICKET:
        note_ticket(stage, note->words, origin);
        break;
    case CT_NOTE_NCCL_LAUNCH:
        note_announcement(stage, note->words, origin);
        break;
    case CT_NOTE_NCCL_TASK:
        note_task(stage, note->words, origin);
        break;
    case CT_NOTE_NCCL_STARTED:
        note_started(stage, note->words);
        break;
    case CT_NOTE_NCCL_FINISHED:
        note_finished(stage, note->words);
        break;
    default:
        break;
    }
}

/* An older task is held with its launch, for as long as that is worth waiting for. */
void ct_gpu_hold_tasks(struct ct_gpu_stage *stage)
{
    for (size_t i = 0; i < stage->tasks.capacity; i++) {
        const struct task *task = stage->tasks.entries[i].value;
        if (task != NULL && stage->now - task->announced < CT_GPU_PATIENCE_NS)
            ct_ledger_hold(stage->ledger, task->run->unit);
    }
    for (size_t i = 0; i < arrlenu(stage->captured); i++) {
        struct ct_run **replays = stage->captured[i]->replays;
        for (size_t back = 1; back <= arrlenu(replays) && back <= CT_GPU_CARRIED_GRAPHS; back++)
            ct_ledger_hold(stage->ledger, replays[arrlenu(replays) - back]->unit);
    }
}

void ct_gpu_free_plugin(struct ct_gpu_stage *stage)
{
    for (size_t i = 0; i < stage->tasks.capacity; i++) {
        const struct task *task = stage->tasks.entries[i].value;
        if (task != NULL)
            ct_run_drop(stage, task->run);
    }
    ct_map_free_all(&stage->tasks);
    ct_map_free_all(&stage->clocks);
    ct_map_free(&stage->tickets);
}
