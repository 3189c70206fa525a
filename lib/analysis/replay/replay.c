#include "lib/analysis/replay/replay.h"

#include <sys/param.h>

#include "lib/analysis/replay/savings.h"

/* So much of a process's time, or of its operations on streams, may be missing. */
#define MOST_MISSING 0.05

/* Works out how much earlier each point comes, and returns how much earlier the run ends. If it is `freed`, a point
 * that saves anything no longer needs its inputs. A process that has nothing to do with the others does not count. */
static int64_t play(const struct ct_graph *graph, const int64_t *saved, bool is_freed, int64_t *earlier)
{
    for (size_t i = 0; i < graph->point_count; i++) {
        uint32_t at = graph->order[i];
        const struct ct_point *point = &graph->points[at];
        if (is_freed && saved[at] != 0) {
            earlier[at] = earlier[at - 1] + point->slack;
            continue;
        }
        int64_t least = at > 0 && point[-1].lane == point->lane ? earlier[at - 1] + point->slack : INT64_MAX;
        for (uint32_t j = point->first_input; j < point[1].first_input; j++) {
            const struct ct_input *input = &graph->inputs[j];
            int64_t on_the_way = input->share > 0 ? (int64_t)((double)saved[input->from + 1] * input->share) : 0;
            least = MIN(least, earlier[input->from] + on_the_way + input->slack);
        }
        earlier[at] = (least != INT64_MAX ? least : 0) + saved[at];
    }
    int64_t end = INT64_MIN, new_end = INT64_MIN;
    for (size_t i = 0; i < arrlenu(graph->lanes); i++) {
        const struct ct_lane *lane = &graph->lanes[i];
        if (lane->process == CT_NO_PROCESS || lane->end == lane->first ||
            (graph->has_links && !graph->is_linked[lane->process]))
            continue;
        end = MAX(end, graph->points[lane->end - 1].time);
        new_end = MAX(new_end, graph->points[lane->end - 1].time - earlier[lane->end - 1]);
    }
    return end != INT64_MIN ? end - new_end : 0;
}

static bool is_whole(const struct ct_stretches *stretches)
{
    return ct_stretches_kept(stretches) == ct_stretches_total(stretches);
}

/* Great savings are all known, with the waits that they cause, because whatever is long was kept. The small ones are
 * known only in the stretches. So the run is played with the great ones alone and with both, and the difference is
 * scaled up: if a stall gains 2 s, both together gain 2.1 s, and the stretches hold a tenth of the small savings, the
 * gain is 3 s. */
static int64_t play_sample(const struct ct_graph *graph, const struct ct_change *change, int64_t *saved,
                           int64_t *earlier)
{
    const struct ct_stretches *stretches = graph->stretches;
    bool is_freed = change->kind == CT_CHANGE_NO_WAITING;
    int64_t great_ns = 2 * stretches->long_ns;
    double small = 0, small_in_run = 0;
    for (size_t i = 0; i < graph->point_count; i++) {
        if (saved[i] == 0 || llabs(saved[i]) >= great_ns)
            continue;
        int64_t time = MAX(graph->points[i].time, stretches->window.begin);
        saved[i] = ct_stretches_have(stretches, time) ? saved[i] : 0;
        small += (double)llabs(saved[i]);
        small_in_run += (double)llabs(saved[i]) * graph->weights[ct_stretches_cell(stretches, time)];
    }
    int64_t with_both = play(graph, saved, is_freed, earlier);
    bool has_great = false;
    for (size_t i = 0; i < graph->point_count; i++) {
        saved[i] = llabs(saved[i]) >= great_ns ? saved[i] : 0;
        has_great |= saved[i] != 0;
    }
    int64_t with_great = has_great ? play(graph, saved, is_freed, earlier) : 0;

    double correction =
        change->subject.windows != NULL ? ct_stretches_correction(stretches, change->subject.windows) : 1;
    if (correction == 0 && with_great <= 0)
        return CT_GAIN_UNKNOWN;
    double scale = small > 0 ? small_in_run / small * correction : 0;
    return MAX(with_great + (int64_t)((double)(with_both - with_great) * scale), 0);
}

/* Evening out is tried in two ways. Giving all processes the same total helps a pipeline whose last stage has work of
 * its own, but it would make a bottleneck of a master that only hands out tasks. */
struct trial {
    struct ct_change *change;
    bool across_kinds;
    int64_t gain_ns;
};

struct trials {
    const struct ct_graph *graph;
    struct ct_piece *pieces;
    struct trial *list;
};

static void run_trial(void *context, size_t index)
{
    const struct trials *trials = context;
    const struct ct_graph *graph = trials->graph;
    struct trial *trial = &trials->list[index];
    int64_t *saved = ct_memory_allocate(2 * graph->point_count, sizeof *saved), *earlier = saved + graph->point_count;
    if (!ct_savings_find(graph, trials->pieces, trial->change, trial->across_kinds, saved)) {
        trial->gain_ns = CT_GAIN_UNKNOWN;
    } else if (is_whole(graph->stretches)) {
        int64_t gain_ns = play(graph, saved, trial->change->kind == CT_CHANGE_NO_WAITING, earlier);
        trial->gain_ns = MAX(gain_ns, 0);
    } else {
        trial->gain_ns = play_sample(graph, trial->change, saved, earlier);
    }
    free(saved);
}

void ct_replay_gains(const struct ct_replay *replay, struct ct_change *changes, size_t count)
{
    struct ct_team *team = ct_trace_team(replay->trail.scope->trace);
    struct trials trials = {.graph = &replay->graph};
    for (size_t i = 0; i < count; i++) {
        changes[i].gain_ns = CT_GAIN_UNKNOWN;
        if (replay->graph.points == NULL)
            continue;
        arrput(trials.list, ((struct trial){.change = &changes[i]}));
        if (changes[i].kind == CT_CHANGE_EVEN_WORK && changes[i].apart == NULL)
            arrput(trials.list, ((struct trial){&changes[i], .across_kinds = true}));
        if (trials.pieces == NULL && (changes[i].kind == CT_CHANGE_WORK || changes[i].kind == CT_CHANGE_TRANSFERS))
            trials.pieces = ct_savings_sort(&replay->graph, team);
    }
    ct_team_each(team, arrlenu(trials.list), run_trial, &trials);
    struct ct_window window = replay->trail.stretches->window;
    for (size_t i = 0; i < arrlenu(trials.list); i++) {
        struct ct_change *change = trials.list[i].change;
        change->gain_ns = MAX(change->gain_ns, MIN(trials.list[i].gain_ns, window.end - window.begin));
    }
    arrfree(trials.list);
    arrfree(trials.pieces);
}

/* From the end of the first start-up to the last act. */
static int64_t active_ns(const struct ct_trail *trail)
{
    struct ct_window active = {INT64_MAX, INT64_MIN}, window = trail->stretches->window;
    for (size_t i = 0; i < trail->scope->info->process_count; i++) {
        active.begin = MIN(active.begin, trail->processes[i].totals.active.begin);
        active.end = MAX(active.end, trail->processes[i].totals.active.end);
    }
    return ct_window_clamp(window, active.end) - ct_window_clamp(window, active.begin);
}

/* The report's doubts already tell of such gaps. */
static bool has_gaps(const struct ct_trail *trail, int64_t ns)
{
    for (size_t i = 0; i < trail->scope->info->process_count; i++) {
        const struct ct_trail_totals *totals = &trail->processes[i].totals;
        if ((double)totals->missing_ns > MOST_MISSING * (double)ns ||
            (double)totals->untimed > MOST_MISSING * (double)(totals->timed + totals->untimed))
            return true;
    }
    return false;
}

static struct ct_efficiencies efficiencies_of(const struct ct_trail *trail, const struct ct_selector *selector,
                                              const struct ct_ranks *gpus, int64_t ns, int64_t ideal_gain_ns)
{
    double sum = 0, most = 0, count = 0;
    for (size_t i = 0; i < trail->scope->info->process_count; i++) {
        const struct ct_trail_totals *totals = &trail->processes[i].totals;
        if (!ct_selector_has_process(selector, &trail->scope->info->processes[i]) ||
            (gpus != NULL ? totals->devices == 0 : totals->active.end == INT64_MIN))
            continue;
        int64_t useful_ns =
            gpus != NULL ? gpus->rows[i].own.gpu_compute_ns / __builtin_popcountll(totals->devices) : totals->work_ns;
        sum += (double)MIN(useful_ns, ns);
        most = MAX(most, (double)MIN(useful_ns, ns));
        count++;
    }
    if (most == 0)
        return (struct ct_efficiencies){-1, -1, -1, -1};
    struct ct_efficiencies found = {sum / count / (double)ns, sum / count / most, -1, -1};
    if (ideal_gain_ns != CT_GAIN_UNKNOWN) {
        double ideal_ns = MAX((double)(ns - ideal_gain_ns), most);
        found.serialisation = most / ideal_ns;
        found.transfer = ideal_ns / (double)ns;
    }
    return found;
}

/* Pauses between polls were noted as work. */
static void discount_naps(struct ct_trail *trail, const int64_t *napped_ns)
{
    for (size_t i = 0; i < trail->scope->info->process_count; i++)
        trail->processes[i].totals.work_ns = MAX(trail->processes[i].totals.work_ns - napped_ns[i], 0);
    for (size_t i = 0; i < arrlenu(trail->needs); i++)
        trail->needs[i].is_loop |= trail->needs[i].is_polled;
}

void ct_replay_conclude(struct ct_replay *replay, const struct ct_selector *selector, const struct ct_ranks *ranks,
                        const int64_t *napped_ns)
{
    struct ct_trail *trail = &replay->trail;
    const struct ct_trace_info *info = trail->scope->info;
    struct ct_outlook *outlook = &replay->outlook;
    outlook->balanced_ns = -1;
    outlook->replayed_share = -1;
    outlook->chief = outlook->host = (struct ct_efficiencies){-1, -1, -1, -1};
    int64_t ns = active_ns(trail);
    if (ns <= 0 || has_gaps(trail, ns))
        return;
    if (napped_ns != NULL)
        discount_naps(trail, napped_ns);

    uint64_t kept = ct_stretches_kept(trail->stretches), total = ct_stretches_total(trail->stretches);
    if (kept == total || kept >= trail->stretches->least) {
        ct_graph_open(trail, &replay->graph);
        outlook->replayed_share = kept == total ? 1 : (double)kept / (double)total;
    }
    /* The calls of a range have no length of their own that could be shortened. */
    if (selector->selection.range != NULL)
        return;

    struct ct_change changes[] = {{.kind = CT_CHANGE_EVEN_WORK}, {.kind = CT_CHANGE_IDEAL_NETWORK}};
    ct_replay_gains(replay, changes, CT_LENGTH(changes));
    struct ct_window window = trail->scope->window;
    if (changes[0].gain_ns != CT_GAIN_UNKNOWN)
        outlook->balanced_ns =
            ct_window_clamp(window, info->duration) - MAX(window.begin, 0) - MIN(changes[0].gain_ns, ns);
    outlook->host = efficiencies_of(trail, selector, NULL, ns, changes[1].gain_ns);
    outlook->chief = efficiencies_of(trail, selector, ranks, ns, changes[1].gain_ns);
    outlook->efficiencies_of = outlook->chief.parallel >= 0 ? "GPUs" : outlook->host.parallel >= 0 ? "hosts" : NULL;
    if (outlook->chief.parallel < 0)
        outlook->chief = outlook->host;
}

void ct_replay_close(struct ct_replay *replay)
{
    ct_graph_close(&replay->graph);
}
