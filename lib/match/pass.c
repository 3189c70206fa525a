/* A pass is a pipeline of three stages, and goes in rounds. In each round the threads of a task share these jobs:
 *
 *   turns    read some events of each of the task's processes, and post their endpoints
 *   shards   match the endpoints that were posted in the round before, and find their edges
 *   edges    in the leading task, deliver the edges that were found in the round before
 *
 * No job waits for another, and none takes a lock. Between two rounds one thread of each task passes on what the stages
 * made, and the tasks tell each other how far they are.
 *
 * An edge that is still to be found belongs to endpoints that are unread, in the post, or waiting in a shard. It cannot
 * end before the earliest of those begins. That time is the watermark, up to which edges are delivered. */
#include <sys/param.h>

#include "lib/match/edge_queue.h"
#include "lib/match/edges.h"
#include "lib/match/schedule.h"
#include "lib/team/share.h"

/* What a thread posts in a round should still be in its cache in the next. But threads lose time whenever they meet,
 * and tasks lose more. */
#define ROUND_EVENTS_PER_THREAD(pass)                                                                                  \
    ((size_t)((pass)->trace->team.task_count > 1 ? 8192 : (pass)->thread_count > 1 ? 4096 : 1024))
#define SHARDS_PER_THREAD 4
#define ROUNDS_PER_PAUSE 8

/* Up to this many processes in a task keep their buffers between turns. */
#define MOST_AWAKE 128

/* Turns are this long, or longer if processes are few. Short ones are slow, and are used only to save memory. */
#define PARKED_TURN 512 /* since waking takes time */
#define AWAKE_TURN 128
#define SHORT_TURN 8

/* Numbers of waiting endpoints: a fixed part, and a part for each process. Past the budget, turns become short. Past
 * the limit, the matcher gives up on all that wait. With doubtful ones among them, it does so at a quarter of the
 * limit. */
#define BUDGET(processes) (131072 + (processes))
#define LIMIT(processes) ((1 << 20) + 8192 * (processes))
#define EDGE_PATIENCE(processes) (131072 + 4 * (processes))
#define EDGES_PER_ENDPOINT 4 /* in the same memory */

/* What a task tells the others between two rounds. */
struct status {
    struct ct_frontier frontier;
    int64_t watermark;
    size_t waiting, open_processes;
    bool has_doubt, lost_rounds;
};

struct worker {
    struct ct_match_thread thread;
    struct ct_turns turns;
    int64_t earliest_waiting;
} __attribute__((aligned(CT_CACHE_LINE)));

struct pass {
    struct ct_trace *trace;
    const struct ct_match_options *options;
    const struct ct_match_handlers *handlers;
    struct ct_matcher matcher;
    struct ct_post post;
    struct ct_schedule schedule;
    struct ct_edge_queue queue;
    struct ct_signs signs;
    struct ct_shard *shards;
    struct worker *workers;
    unsigned thread_count, shard_count;

    /* These hold for one round. */
    struct status status; /* of all tasks together */
    struct ct_quota quota;
    bool flushes;
    struct ct_edge **found; /* by thread: the edges of the round before */
    struct ct_deal shard_deal;
    _Atomic size_t events_read;

    /* Processes that have ended, and are marked as gone once the shards have had their last endpoints. */
    uint32_t *ended, *ended_before;
};

static void deliver_edge(void *context, const struct ct_edge *edge)
{
    struct pass *pass = context;
    struct ct_edge wait;
    if (CT_LIKELY(edge->kind != CT_EDGE_SIGN))
        pass->handlers->edge(pass->handlers->context, edge);
    else if (ct_signs_read(&pass->signs, edge, &wait))
        pass->handlers->edge(pass->handlers->context, &wait);
}

static void deliver_edges(struct pass *pass)
{
    for (unsigned i = 0; i < pass->thread_count; i++) {
        ct_edge_queue_add(&pass->queue, pass->found[i], arrlenu(pass->found[i]));
        ct_array_clear(pass->found[i]);
    }
    if (!pass->options->holds_edges)
        ct_edge_queue_release(&pass->queue, pass->status.watermark, pass->status.frontier.reached);
}

static void take_turns(struct pass *pass, unsigned thread)
{
    struct ct_progress *progress;
    while (pass->events_read < ROUND_EVENTS_PER_THREAD(pass) * pass->thread_count &&
           (progress = ct_schedule_next(&pass->schedule, thread)) != NULL)
        pass->events_read += ct_turn_take(&pass->workers[thread].turns, progress, pass->quota);
}

static void run_shard(struct pass *pass, struct worker *worker, size_t index)
{
    struct ct_shard *shard = &pass->shards[index];
    ct_shard_begin(shard, &worker->thread);
    ct_post_empty(&pass->post, (unsigned)index, shard);
    if (pass->flushes)
        ct_shard_flush(shard);
    int64_t earliest = ct_shard_end(shard);
    worker->earliest_waiting = MIN(worker->earliest_waiting, earliest);
}

/* Whether processes are so few that a thread has no more turns in a round than shards. */
static bool are_turns_long(const struct pass *pass)
{
    return (size_t)pass->quota.events * SHARDS_PER_THREAD >= ROUND_EVENTS_PER_THREAD(pass);
}

/* The shorter kind of job comes last, so that the threads finish at nearly the same time. */
static void work(void *context, unsigned thread)
{
    struct pass *pass = context;
    struct worker *worker = &pass->workers[thread];
    worker->turns.boxes = pass->post.filling[thread];
    worker->turns.earliest_posted = worker->earliest_waiting = INT64_MAX;
    if (thread == 0 && pass->handlers->edge != NULL && pass->trace->team.task == 0)
        deliver_edges(pass);
    if (pass->thread_count > 1 && are_turns_long(pass))
        take_turns(pass, thread);
    for (size_t shard; ct_deal_take_own(&pass->shard_deal, thread, &shard);)
        run_shard(pass, worker, shard);
    take_turns(pass, thread);
    for (size_t shard; ct_deal_take_any(&pass->shard_deal, thread, &shard);)
        run_shard(pass, worker, shard);
}

static void save_edges(void *context, struct ct_wire *wire)
{
    struct pass *pass = context;
    for (unsigned i = 0; i < pass->thread_count; i++) {
        for (size_t j = 0; j < arrlenu(pass->found[i]); j++)
            ct_wire_edge(wire, &pass->found[i][j]);
        ct_array_clear(pass->found[i]);
    }
}

static void merge_edges(void *context, struct ct_wire *wire)
{
    struct pass *pass = context;
    while (ct_wire_has_more(wire))
        ct_wire_edge(wire, arraddnptr(pass->found[0], 1));
}

static void pass_edges_on(struct pass *pass)
{
    for (unsigned i = 0; i < pass->thread_count; i++) {
        struct ct_edge *emptied = pass->found[i];
        pass->found[i] = pass->workers[i].thread.edges;
        pass->workers[i].thread.edges = emptied;
    }
    if (pass->handlers->edge != NULL)
        ct_trace_gather(pass->trace, false, save_edges, merge_edges, pass);
}

static void mark_gone(struct pass *pass, uint32_t process)
{
    const struct ct_binding *bindings = pass->trace->recordings[process].objects;
    pass->matcher.processes[process].is_gone = pass->matcher.has_absent = true;
    /* A process may define one place in a communicator several times. */
    struct ct_map seen = {0};
    for (size_t i = 0; i < arrlenu(bindings); i++) {
        size_t known = seen.count;
        if (bindings[i].comm != NULL &&
            ct_map_number(&seen, (struct ct_key){bindings[i].comm->index, (uint64_t)bindings[i].self}) == known)
            pass->matcher.gone_members[bindings[i].comm->index]++;
    }
    ct_map_free(&seen);
}

static struct status own_status(const struct pass *pass)
{
    struct status status = {.frontier = pass->schedule.frontier,
                            .watermark = pass->schedule.frontier.earliest,
                            .waiting = arrlenu(pass->queue.edges) / EDGES_PER_ENDPOINT * !pass->options->holds_edges,
                            .open_processes = arrlenu(pass->schedule.open)};
    for (unsigned i = 0; i < pass->thread_count; i++) {
        const struct worker *worker = &pass->workers[i];
        status.watermark = MIN(status.watermark, MIN(worker->earliest_waiting, worker->turns.earliest_posted));
        status.lost_rounds |= worker->turns.lost_rounds;
    }
    for (unsigned i = 0; i < pass->shard_count; i++) {
        status.waiting += pass->shards[i].waiting;
        status.has_doubt |= pass->shards[i].has_doubt;
    }
    return status;
}

static void add_status(struct status *all, const struct status *one)
{
    all->frontier.reached = MIN(all->frontier.reached, one->frontier.reached);
    all->frontier.horizon = MIN(all->frontier.horizon, one->frontier.horizon);
    all->watermark = MIN(all->watermark, one->watermark);
    all->waiting += one->waiting;
    all->open_processes += one->open_processes;
    all->has_doubt |= one->has_doubt;
    all->lost_rounds |= one->lost_rounds;
}

static void save_status(void *context, struct ct_wire *wire)
{
    struct pass *pass = context;
    CT_WIRE(wire, pass->status);
    CT_WIRE_ARRAY(wire, pass->ended_before);
}

static void merge_status(void *context, struct ct_wire *wire)
{
    struct pass *pass = context;
    struct status status;
    uint32_t *gone = NULL;
    CT_WIRE(wire, status);
    CT_WIRE_ARRAY(wire, gone);
    add_status(&pass->status, &status);
    for (size_t i = 0; i < arrlenu(gone); i++)
        mark_gone(pass, gone[i]);
    arrfree(gone);
}

static void share_status(struct pass *pass)
{
    size_t gone = 0;
    for (size_t i = 0; i < arrlenu(pass->ended_before); i++) {
        const struct ct_process *process = &pass->trace->info.processes[pass->ended_before[i]];
        if (process->incomplete == CT_ALL_LIBRARIES || process->state == CT_PROCESS_SILENT) {
            mark_gone(pass, process->index);
            pass->ended_before[gone++] = process->index;
        }
    }
    arrsetlen(pass->ended_before, gone);
    pass->status = own_status(pass);
    ct_trace_gather(pass->trace, true, save_status, merge_status, pass);

    uint32_t *emptied = pass->ended_before;
    ct_array_clear(emptied);
    pass->ended_before = pass->ended;
    pass->ended = emptied;
}

static void set_quota(struct pass *pass)
{
    size_t processes = pass->trace->info.process_count, budget = BUDGET(processes);
    size_t share = ROUND_EVENTS_PER_THREAD(pass) * pass->thread_count / MAX(arrlenu(pass->schedule.open), 1);
    pass->quota =
        (struct ct_quota){.events = pass->status.waiting > budget
                                        ? SHORT_TURN
                                        : (uint32_t)MAX(share, pass->workers->turns.parks ? PARKED_TURN : AWAKE_TURN),
                          .collectives = (uint32_t)(budget / processes)};
    /* With few processes that are far apart, short turns would make rounds of next to no work. */
    pass->quota.events = (uint32_t)MAX(pass->quota.events, share / SHORT_TURN);
}

static void plan_round(struct pass *pass, bool sweep_is_over)
{
    const struct status *status = &pass->status;
    size_t processes = pass->trace->info.process_count;
    /* While there is memory to spare, a sweep that would leave most threads idle takes in those that are ahead too. */
    size_t open = arrlenu(pass->schedule.open), least = MIN(MAX(pass->thread_count, open / 8), open);
    if (sweep_is_over)
        ct_schedule_begin_sweep(&pass->schedule, status->frontier.horizon,
                                status->waiting < BUDGET(processes) / 4 ? least : 0);
    set_quota(pass);
    pass->matcher.gave_up |= pass->flushes;
    pass->flushes = status->waiting > LIMIT(processes) / (status->has_doubt ? 4 : 1);
}

static void run_round(struct pass *pass, bool pauses)
{
    pass->events_read = 0;
    ct_deal_begin(&pass->shard_deal, pass->shard_count);
    if (pass->handlers->parts != NULL)
        ct_team_run(&pass->trace->team, work, pass);
    else
        work(pass, 0);
    ct_post_deliver(&pass->post);
    pass_edges_on(pass);
    if (pauses && pass->handlers->pause != NULL)
        pass->handlers->pause(pass->handlers->context);
}

static void run_rounds(struct pass *pass)
{
    set_quota(pass);
    unsigned round = 0;
    do {
        run_round(pass, ++round % ROUNDS_PER_PAUSE == 0);
        bool sweep_is_over = ct_schedule_end_sweep(&pass->schedule, &pass->ended);
        share_status(pass);
        plan_round(pass, sweep_is_over);
        if (pass->status.open_processes > 0)
            ct_trace_progress(pass->trace, pass->options->phase,
                              MAX((double)pass->status.frontier.reached, 0) / ((double)pass->trace->info.duration + 1));
    } while (pass->status.open_processes > 0);

    /* Whether it is a fault to be left without a partner depends on whose journals are whole. */
    ct_trace_share_warnings(pass->trace);
    pass->flushes = true;
    run_round(pass, true);
    pass->status.watermark = pass->status.frontier.reached = INT64_MIN;
    deliver_edges(pass);
    ct_edge_queue_close(&pass->queue);
    ct_trace_progress(pass->trace, pass->options->phase, 1);
}

static void save_counts(void *context, struct ct_wire *wire)
{
    const struct pass *pass = context;
    for (uint64_t i = 0; i < pass->trace->info.process_count; i++) {
        uint64_t counts[] = {i, pass->matcher.processes[i].doubtful, pass->matcher.processes[i].refused};
        if (counts[1] + counts[2] > 0)
            CT_WIRE(wire, counts);
    }
}

static void merge_counts(void *context, struct ct_wire *wire)
{
    const struct pass *pass = context;
    for (uint64_t counts[3]; ct_wire_has_more(wire);) {
        CT_WIRE(wire, counts);
        pass->matcher.processes[counts[0]].doubtful += counts[1];
        pass->matcher.processes[counts[0]].refused += counts[2];
    }
}

static void add_warnings(struct pass *pass)
{
    struct ct_trace *trace = pass->trace;
    ct_trace_gather(trace, true, save_counts, merge_counts, pass);
    for (size_t i = 0; i < trace->info.process_count; i++) {
        const struct ct_warning_count warnings[] = {
            {"Messages and collectives ({} in all) were paired although earlier operations are missing or of unknown "
             "outcome, so their partners and waits may be wrong.",
             .count = pass->matcher.processes[i].doubtful},
            {"Operations ({} in all) were left unpaired, since earlier ones are missing and their times or sizes do "
             "not fit the next in line.",
             .count = pass->matcher.processes[i].refused},
        };
        for (size_t j = 0; j < CT_LENGTH(warnings); j++)
            if (warnings[j].count > 0)
                ct_trace_add_warning(trace, &trace->recordings[i], warnings[j]);
    }
    if (pass->status.lost_rounds)
        ct_trace_add_job_warning(
            trace,
            "Once COMMTRACE_KEEP has dropped events, persistent collectives and partitioned messages are not paired.",
            NULL, 0);
    if (pass->matcher.gave_up)
        ct_trace_add_job_warning(trace, "Too many operations waited for a partner at once, and were left unpaired.",
                                 NULL, 0);
}

static void open_matcher(struct pass *pass)
{
    const struct ct_trace *trace = pass->trace;
    struct ct_matcher *matcher = &pass->matcher;
    *matcher =
        (struct ct_matcher){.trace = pass->trace,
                            .handlers = pass->handlers,
                            .processes = ct_memory_allocate(trace->info.process_count, sizeof *matcher->processes),
                            .gone_members = ct_memory_allocate(trace->info.comm_count, sizeof(uint32_t))};
    for (size_t i = 0; i < trace->info.process_count; i++)
        matcher->processes[i].has_threads = arrlen(trace->recordings[i].threads) > 1;
    for (size_t i = 0; i < trace->info.comm_count; i++)
        matcher->has_absent |= trace->comm_states[i].joined_count < trace->info.comms[i].size;
    pass->shards = ct_memory_allocate_lines(pass->shard_count, sizeof *pass->shards);
    for (unsigned i = 0; i < pass->shard_count; i++)
        pass->shards[i].matcher = matcher;
}

static void open_pass(struct pass *pass)
{
    const struct ct_match_handlers *handlers = pass->handlers;
    pass->thread_count = handlers->parts != NULL ? pass->trace->team.thread_count : 1;
    pass->shard_count = pass->thread_count > 1 ? SHARDS_PER_THREAD * pass->thread_count : 1;
    open_matcher(pass);
    ct_post_open(pass->trace, pass->thread_count, pass->shard_count, &pass->post);
    pass->post.by_communicator = pass->options->by_communicator;
    ct_deal_open(pass->thread_count, &pass->shard_deal);
    ct_schedule_open(pass->trace, pass->thread_count, pass->options->host_offsets, &pass->schedule);
    pass->queue =
        (struct ct_edge_queue){deliver_edge, pass, .patience = EDGE_PATIENCE(pass->trace->info.process_count)};
    pass->status.watermark = pass->status.frontier.reached = INT64_MIN;
    pass->found = ct_memory_allocate(pass->thread_count, sizeof(struct ct_edge *));
    pass->workers = ct_memory_allocate_lines(pass->thread_count, sizeof *pass->workers);
    for (unsigned i = 0; i < pass->thread_count; i++) {
        struct worker *worker = &pass->workers[i];
        worker->thread.part = handlers->parts != NULL ? handlers->parts[i] : handlers->context;
        worker->turns = (struct ct_turns){handlers, pass->options, &pass->post, &worker->thread,
                                          .parks = arrlenu(pass->schedule.open) > MOST_AWAKE};
    }
}

static void close_pass(struct pass *pass)
{
    for (unsigned i = 0; i < pass->thread_count; i++) {
        arrfree(pass->found[i]);
        arrfree(pass->workers[i].thread.edges);
        arrfree(pass->workers[i].thread.members);
        ct_turns_free(&pass->workers[i].turns);
    }
    for (unsigned i = 0; i < pass->shard_count; i++)
        ct_shard_free(&pass->shards[i]);
    ct_deal_close(&pass->shard_deal);
    ct_signs_free(&pass->signs);
    ct_schedule_close(&pass->schedule);
    ct_post_close(&pass->post);
    arrfree(pass->ended);
    arrfree(pass->ended_before);
    free(pass->found);
    free(pass->workers);
    free(pass->shards);
    free(pass->matcher.processes);
    free(pass->matcher.gone_members);
}

bool ct_trace_match(struct ct_trace *trace, const struct ct_match_options *options,
                    const struct ct_match_handlers *handlers)
{
    struct pass pass = {.trace = trace, .options = options, .handlers = handlers};
    ct_balance_reset(trace);
    open_pass(&pass);
    run_rounds(&pass);
    if (!options->is_unaligned)
        add_warnings(&pass);
    close_pass(&pass);
    return !ct_team_any(&trace->team, pass.queue.late > 0);
}
