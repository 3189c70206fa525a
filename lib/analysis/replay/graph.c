/* Lays out the points of each process, ties them together, and puts them in an order in which they can be played. */
#include "lib/analysis/replay/graph.h"

#include <sys/param.h>

#include "lib/analysis/replay/change.h"
#include "lib/analysis/replay/search.h"
#include "lib/analysis/replay/streams.h"
#include "lib/model/blind.h"
#include "lib/model/rules.h"

#define ORIGIN 0
#define NO_POINT UINT32_MAX
#define NEEDS_IN_SLICE 4096

/* An input before it is filed under its point. Until then, its slack is the time at which it came. */
struct tie {
    uint32_t point;
    struct ct_input input;
};

struct builder {
    struct ct_graph *graph;
    struct tie *ties;
    uint32_t *first_lanes; /* by process, and one more */
    struct ct_map likenesses;
};

static void begin_lane(struct ct_graph *graph, uint32_t process, uint32_t location)
{
    uint32_t next = (uint32_t)arrlenu(graph->points);
    arrput(graph->lanes, ((struct ct_lane){process, location, next, next}));
}

static uint32_t add_point(struct builder *builder, struct ct_point point)
{
    struct ct_graph *graph = builder->graph;
    point.lane = (uint32_t)arrlenu(graph->lanes) - 1;
    if (point.effort != CT_EFFORT_FIXED)
        point.likeness = (uint32_t)ct_map_number(&builder->likenesses, (struct ct_key){point.effort, point.likeness});
    arrput(graph->points, point);
    return arrlast(graph->lanes).end++;
}

/* The first point of a lane that is not before `time`, or the lane's end. */
static uint32_t first_from(const struct ct_graph *graph, const struct ct_lane *lane, int64_t time)
{
    return lane->first + (uint32_t)ct_search_below(&graph->points[lane->first].time, lane->end - lane->first,
                                                   sizeof *graph->points, time);
}

/* Where a lane was at some time. If one act ends just as the next begins, it is the beginning that is meant. */
static struct ct_input input_at(const struct ct_graph *graph, const struct ct_lane *lane, int64_t time)
{
    const struct ct_point *points = graph->points;
    uint32_t next = first_from(graph, lane, time);
    if (next < lane->end && points[next].time == time)
        return (struct ct_input){
            time, .from = next + (points[next].ends_act && next + 1 < lane->end && points[next + 1].time == time)};
    if (next == lane->first)
        return (struct ct_input){time, .from = ORIGIN};
    bool is_in_work = next < lane->end && ct_graph_is_work(&points[next]);
    return (struct ct_input){time, next - 1,
                             .share = is_in_work ? (float)(time - points[next - 1].time) /
                                                       (float)(points[next].time - points[next - 1].time)
                                                 : 0};
}

static void tie(struct builder *builder, uint32_t point, struct ct_input input)
{
    arrput(builder->ties, ((struct tie){point, input}));
}

/* The first and the last point of an act. */
struct span {
    uint32_t begin, end;
};

static struct span lay_out_call(struct builder *builder, const struct ct_act *act)
{
    const struct ct_graph *graph = builder->graph;
    const struct ct_lane *lane = &arrlast(graph->lanes);
    if (lane->end == lane->first || arrlast(graph->points).time < act->begin - act->work_ns)
        add_point(builder, (struct ct_point){.time = act->begin - act->work_ns});
    enum ct_effort effort = act->kind == CT_ACT_TRANSFER ? CT_EFFORT_TRANSFER
                            : act->kind == CT_ACT_WORK   ? CT_EFFORT_HOST
                                                         : CT_EFFORT_FIXED;
    uint32_t begin =
        add_point(builder, (struct ct_point){act->begin, .own_ns = INT64_MAX, .likeness = act->work_likeness,
                                             .effort = CT_EFFORT_HOST, .is_long = act->is_long});
    return (struct span){begin,
                         add_point(builder, (struct ct_point){act->end, .own_ns = INT64_MAX, .bytes = act->bytes,
                                                              .likeness = act->likeness, .effort = (uint8_t)effort,
                                                              .is_long = act->is_long, .ends_act = true})};
}

/* If only NCCL's kernels were timed, the work that they were queued behind shows as the delay of their start. */
static struct span lay_out_on_stream(struct builder *builder, const struct ct_act *act, uint32_t host, bool sees_work)
{
    const struct ct_graph *graph = builder->graph;
    struct span span;
    span.begin = add_point(builder, (struct ct_point){act->begin, .own_ns = INT64_MAX, .likeness = act->likeness,
                                                      .effort = sees_work ? CT_EFFORT_FIXED : CT_EFFORT_GPU,
                                                      .is_long = act->is_long});
    if (act->launch_is_known)
        tie(builder, span.begin, input_at(graph, &graph->lanes[host], act->launched));
    bool is_work = act->kind == CT_ACT_WORK;
    span.end = add_point(builder, (struct ct_point){act->end - act->starved_ns, .own_ns = act->work_ns,
                                                    .piece_ns = act->goes_on ? -1 : 0, .bytes = act->bytes,
                                                    .likeness = act->likeness,
                                                    .effort = is_work ? CT_EFFORT_GPU : CT_EFFORT_TRANSFER,
                                                    .is_long = act->is_long, .ends_act = !is_work});
    if (act->last_launched > act->launched || act->starved_ns > 0) {
        span.end = add_point(builder, (struct ct_point){.time = act->end});
        tie(builder, span.end, input_at(graph, &graph->lanes[host], act->last_launched));
    }
    return span;
}

static int compare_acts(const void *left, const void *right)
{
    const struct ct_act *a = left, *b = right;
    if (a->lane != b->lane)
        return ct_array_order(a->lane, b->lane);
    return a->begin != b->begin ? ct_array_order(a->begin, b->begin) : ct_array_order(a->end, b->end);
}

static void tie_streams(struct builder *builder, const struct ct_act *acts, const struct span *spans)
{
    const struct ct_graph *graph = builder->graph;
    struct ct_handover *handovers = ct_streams_infer(acts);
    for (size_t i = 0; i < arrlenu(handovers); i++) {
        struct ct_handover handover = handovers[i];
        uint32_t from = spans[handover.awaited].end;
        tie(builder,
            acts[handover.waiter].lane == CT_HOST_LANE ? spans[handover.waiter].end : spans[handover.waiter].begin,
            handover.time == acts[handover.awaited].end
                ? (struct ct_input){handover.time, .from = from}
                : input_at(graph, &graph->lanes[graph->points[from].lane], handover.time));
    }
    arrfree(handovers);
}

/* Pieces of GPU work are alike if they begin and end with the same kernels, wherever they were split. */
static void name_pieces(struct ct_act *acts)
{
    for (size_t i = arrlenu(acts); i-- > 0 && acts[i].lane != CT_HOST_LANE;) {
        if (acts[i].goes_on && i > 0 && acts[i - 1].lane == acts[i].lane && acts[i - 1].kind == CT_ACT_WORK)
            acts[i - 1].work_likeness = acts[i].work_likeness;
        if (acts[i].kind == CT_ACT_WORK)
            acts[i].likeness += 2 * acts[i].work_likeness;
    }
}

/* Returns whether the process has any streams. */
static bool prepare_streams(const struct ct_graph *graph, struct ct_trail_process *process)
{
    bool has_streams = false, synchronizes = false;
    for (size_t i = 0; i < arrlenu(process->acts); i++) {
        has_streams |= process->acts[i].lane != CT_HOST_LANE;
        synchronizes |= process->acts[i].kind == CT_ACT_SYNC || process->acts[i].kind == CT_ACT_MAY_SYNC;
    }
    if (!has_streams)
        return false;
    ct_array_sort(process->acts, sizeof *process->acts, compare_acts);
    name_pieces(process->acts);
    if (synchronizes)
        return true;

    struct ct_act *waits = ct_streams_infer_waits(process->acts);
    for (size_t i = 0; i < arrlenu(waits); i++) {
        double weight = ct_graph_weight(graph, &(struct ct_point){waits[i].end, .is_long = waits[i].is_long});
        process->totals.work_ns -=
            MIN((int64_t)(weight * (double)(waits[i].end - waits[i].begin)), process->totals.work_ns);
        arrput(process->acts, waits[i]);
    }
    arrfree(waits);
    ct_array_sort(process->acts, sizeof *process->acts, compare_acts);
    return true;
}

static void lay_out_process(struct builder *builder, const struct ct_process *known, struct ct_trail_process *process)
{
    struct ct_graph *graph = builder->graph;
    uint32_t index = known->index;
    bool has_streams = prepare_streams(graph, process);
    const struct ct_act *acts = process->acts;
    size_t count = arrlenu(acts), i = 0;
    struct span *spans = ct_memory_allocate(count, sizeof *spans);
    uint32_t host = builder->first_lanes[index] = (uint32_t)arrlenu(graph->lanes);
    begin_lane(graph, index, CT_HOST_LANE);
    for (; i < count && acts[i].lane == CT_HOST_LANE; i++)
        spans[i] = lay_out_call(builder, &acts[i]);
    if (process->totals.host_end > (i > 0 ? acts[i - 1].end : INT64_MIN))
        add_point(builder, (struct ct_point){.time = process->totals.host_end});
    for (; i < count; i++) {
        if (arrlast(graph->lanes).location != acts[i].lane)
            begin_lane(graph, index, acts[i].lane);
        bool sees_work =
            process->totals.devices != 0 &&
            (acts[i].kind == CT_ACT_WORK || ct_blind_ns(known, acts[i].launched, acts[i].launched + 1) == 0);
        spans[i] = lay_out_on_stream(builder, &acts[i], host, sees_work);
    }
    if (has_streams)
        tie_streams(builder, acts, spans);
    free(spans);
    arrfree(process->acts);
}

/* Some GPU work that began at `time`, or else the one that ended last of all that began earlier. */
struct busy {
    int64_t time;
    uint32_t point;
};

static int compare_busy(const void *left, const void *right)
{
    const struct busy *a = left, *b = right;
    return a->time != b->time ? ct_array_order(a->time, b->time) : ct_array_order(a->point, b->point);
}

static struct busy *list_busy(const struct ct_graph *graph)
{
    const struct ct_point *points = graph->points;
    struct busy *busy = NULL;
    for (uint32_t i = 1; i < arrlenu(points); i++)
        if (points[i].effort == CT_EFFORT_GPU && points[i - 1].effort == CT_EFFORT_FIXED)
            arrput(busy, ((struct busy){points[i - 1].time, i}));
    ct_array_sort(busy, sizeof *busy, compare_busy);
    for (size_t i = 1; i < arrlenu(busy); i++)
        busy[i].point = points[busy[i - 1].point].time > points[busy[i].point].time ? busy[i - 1].point : busy[i].point;
    return busy;
}

/* A stream may stand still for long with work queued, and nothing in its own process tells why. It may share its GPU,
 * or wait in a library that is not traced. Either way it most likely waited for the ranks that were still at work. */
static void tie_unexplained_holds(struct builder *builder)
{
    const struct ct_graph *graph = builder->graph;
    const struct ct_point *points = graph->points;
    struct busy *busy = NULL;
    int64_t *ready = ct_memory_allocate(arrlenu(points), sizeof *ready);
    for (size_t i = 0; i < arrlenu(builder->ties); i++)
        ready[builder->ties[i].point] = MAX(ready[builder->ties[i].point], builder->ties[i].input.slack);
    for (uint32_t i = 1; i < arrlenu(points); i++) {
        int64_t since = MAX(ready[i], points[i - 1].time), until = points[i].time;
        if (ready[i] == 0 || points[i].effort != CT_EFFORT_FIXED || until - since < CT_LONG_HOLD_NS ||
            graph->lanes[points[i].lane].location == CT_HOST_LANE || points[i - 1].lane != points[i].lane)
            continue;
        busy = busy != NULL ? busy : list_busy(graph);
        size_t begun = CT_SEARCH_BELOW(busy, time, until);
        const struct ct_point *last = begun > 0 ? &points[busy[begun - 1].point] : NULL;
        if (last != NULL && last->time > since)
            tie(builder, i, input_at(graph, &graph->lanes[last->lane], MIN(last->time, until)));
    }
    arrfree(busy);
    free(ready);
}

static const struct ct_lane *lane_of(const struct builder *builder, struct ct_location_id id)
{
    const struct ct_lane *lanes = builder->graph->lanes;
    uint32_t host = builder->first_lanes[id.process];
    for (uint32_t i = host + 1; i < builder->first_lanes[id.process + 1]; i++)
        if (lanes[i].location == id.location)
            return &lanes[i];
    return &lanes[host];
}

/* The end of the act that had the need, if it was kept. */
static uint32_t find_waiter(const struct builder *builder, const struct ct_need_record *need)
{
    const struct ct_point *points = builder->graph->points;
    const struct ct_lane *lane = lane_of(builder, need->waiter);
    uint32_t at = first_from(builder->graph, lane, need->end);
    while (at < lane->end && !points[at].ends_act && (points[at].time == need->end || need->is_loop))
        at++;
    return at < lane->end && points[at].ends_act ? at : NO_POINT;
}

/* If a partner's kernel was not kept, its host says more of how far it had come than an old point of its stream. */
static struct ct_input find_partner(const struct builder *builder, const struct ct_need_record *need)
{
    const struct ct_graph *graph = builder->graph;
    struct ct_input input = input_at(graph, lane_of(builder, need->partner), need->arrival);
    if (graph->points[input.from].time != need->arrival)
        input = input_at(graph, &graph->lanes[builder->first_lanes[need->partner.process]], need->arrival);
    input.is_remote = true;
    input.is_send = need->is_send;
    return input;
}

/* Ties a call to the end of the partner's work, if that work filled most of the call and ended just before it did. */
static void tie_guess(struct builder *builder, uint32_t waiter, const struct ct_need_record *need)
{
    const struct ct_point *points = builder->graph->points;
    const struct ct_lane *lane = &builder->graph->lanes[builder->first_lanes[need->partner.process]];
    int64_t begin = points[waiter - 1].time;
    for (uint32_t i = first_from(builder->graph, lane, need->end);
         i-- > lane->first + 1 && ct_rule_was_held_until(begin, points[i].time, need->end);) {
        if (points[i].effort == CT_EFFORT_HOST && points[i - 1].time < (begin + points[i].time) / 2) {
            tie(builder, waiter, (struct ct_input){points[i].time, i, .is_remote = true, .is_send = true});
            return;
        }
    }
}

static uint32_t find_meeting(struct builder *builder, struct ct_map *meetings, uint32_t first, uint64_t meeting)
{
    uint32_t point = first + (uint32_t)ct_map_number(meetings, (struct ct_key){0, meeting});
    if (point == arrlenu(builder->graph->points)) {
        begin_lane(builder->graph, CT_NO_PROCESS, 0);
        add_point(builder, (struct ct_point){.time = INT64_MIN});
    }
    return point;
}

/* The calls of a loop that only waits would not have been made had the partner come earlier. So they take no time. */
static void fold_loop(struct ct_graph *graph, uint32_t waiter, int64_t since)
{
    uint32_t first = graph->lanes[graph->points[waiter].lane].first;
    for (uint32_t i = waiter; i-- > first && graph->points[i].time > since;)
        graph->points[i].time = since;
}

/* Searching for the two points of each need takes long, so all threads share that. */
struct search {
    const struct builder *builder;
    const struct ct_need_record *needs;
    struct tie *found; /* by need */
};

static void search_slice(void *context, size_t slice)
{
    const struct search *search = context;
    for (size_t i = slice * NEEDS_IN_SLICE; i < MIN((slice + 1) * NEEDS_IN_SLICE, arrlenu(search->needs)); i++) {
        const struct ct_need_record *need = &search->needs[i];
        search->found[i] = (struct tie){need->awaits ? find_waiter(search->builder, need) : NO_POINT,
                                        find_partner(search->builder, need)};
    }
}

static void tie_needs(struct builder *builder, struct ct_team *team, const struct ct_need_record *needs)
{
    struct tie *found = ct_memory_allocate(arrlenu(needs), sizeof *found);
    ct_team_each(team, arrlenu(needs) / NEEDS_IN_SLICE + 1, search_slice, &(struct search){builder, needs, found});
    struct ct_graph *graph = builder->graph;
    struct ct_map meetings = {0};
    struct loop {
        uint32_t waiter;
        int64_t since;
    } *loops = NULL;
    uint32_t first_meeting = (uint32_t)arrlenu(graph->points);
    for (size_t i = 0; i < arrlenu(needs); i++) {
        if (needs[i].meeting == 0)
            continue;
        uint32_t meeting = find_meeting(builder, &meetings, first_meeting, needs[i].meeting);
        graph->points[meeting].time = MAX(graph->points[meeting].time, needs[i].arrival);
        tie(builder, meeting, found[i].input);
    }
    for (size_t i = 0; i < arrlenu(needs); i++) {
        const struct ct_need_record *need = &needs[i];
        graph->has_links = graph->is_linked[need->waiter.process] = graph->is_linked[need->partner.process] = true;
        uint32_t waiter = found[i].point;
        if (waiter == NO_POINT)
            continue;
        if (need->is_guess) {
            tie_guess(builder, waiter, need);
            continue;
        }
        if (need->is_loop)
            arrput(loops, ((struct loop){waiter, need->kept_by}));
        uint32_t meeting = need->meeting != 0 ? find_meeting(builder, &meetings, first_meeting, need->meeting) : 0;
        tie(builder, waiter,
            meeting != 0 ? (struct ct_input){graph->points[meeting].time, meeting, .is_remote = true} : found[i].input);
    }
    for (size_t i = 0; i < arrlenu(loops); i++)
        fold_loop(graph, loops[i].waiter, loops[i].since);
    arrfree(loops);
    free(found);
    ct_map_free(&meetings);
}

/* Needs come in an order that depends on the team, and so do the numbers of meetings. */
static int compare_inputs(const void *left, const void *right)
{
    const struct ct_input *a = left, *b = right;
    return a->slack != b->slack ? ct_array_order(a->slack, b->slack) : ct_array_order(a->from, b->from);
}

static void file_inputs(struct builder *builder)
{
    struct ct_graph *graph = builder->graph;
    graph->point_count = arrlenu(graph->points);
    arrput(graph->points, (struct ct_point){0});
    struct ct_point *points = graph->points;
    for (size_t i = 0; i < arrlenu(builder->ties); i++)
        points[builder->ties[i].point].first_input++;
    for (size_t i = 1; i <= graph->point_count; i++)
        points[i].first_input += points[i - 1].first_input;
    arrsetlen(graph->inputs, arrlenu(builder->ties));
    for (size_t i = 0; i < arrlenu(builder->ties); i++)
        graph->inputs[--points[builder->ties[i].point].first_input] = builder->ties[i].input;
    for (size_t i = 0; i < graph->point_count; i++) {
        size_t count = points[i + 1].first_input - points[i].first_input;
        if (count > 1)
            qsort(&graph->inputs[points[i].first_input], count, sizeof *graph->inputs, compare_inputs);
    }
}

/* An error of the clocks may put an input after its point. It then has no slack. */
static void measure_lane(struct ct_graph *graph, const struct ct_lane *lane)
{
    struct ct_point *piece = NULL;
    for (uint32_t i = lane->first; i < lane->end; i++) {
        struct ct_point *point = &graph->points[i];
        int64_t ready = i > lane->first ? point[-1].time : INT64_MIN;
        for (uint32_t j = point->first_input; j < point[1].first_input; j++)
            ready = MAX(ready, graph->inputs[j].slack);
        ready = ready == INT64_MIN ? point->time : MIN(ready, point->time);
        for (uint32_t j = point->first_input; j < point[1].first_input; j++)
            graph->inputs[j].slack = MAX(ready - graph->inputs[j].slack, 0);
        point->slack = i > lane->first ? MAX(ready - point[-1].time, 0) : 0;
        point->own_ns = point->effort != CT_EFFORT_FIXED ? MIN(point->own_ns, point->time - ready) : 0;
        if (point->effort == CT_EFFORT_FIXED)
            continue;
        if (point->piece_ns >= 0 || piece == NULL || piece->effort != point->effort) {
            piece = point;
            piece->piece_ns = 0;
        }
        piece->piece_ns += (float)point->own_ns;
    }
}

/* How far the ordering has come in a lane. */
struct cursor {
    uint32_t point, input, goal;
    bool is_blocked;
};

/* Follows each lane until it needs a point that is not placed yet, and then turns to that one's lane. Equal times,
 * wrong clocks or a wrong guess can make a circle. The input that closes it is moved back to the last point that is
 * placed. */
static void find_order(struct ct_graph *graph)
{
    size_t lane_count = arrlenu(graph->lanes);
    struct cursor *cursors = ct_memory_allocate(lane_count, sizeof *cursors);
    uint32_t *stack = NULL;
    for (size_t i = 0; i < lane_count; i++)
        cursors[i] = (struct cursor){graph->lanes[i].first, .input = graph->points[graph->lanes[i].first].first_input};
    arrsetcap(graph->order, graph->point_count);
    for (uint32_t root = 0; root < lane_count; root++) {
        cursors[root].goal = graph->lanes[root].end;
        arrput(stack, root);
        while (arrlenu(stack) > 0) {
            struct cursor *cursor = &cursors[arrlast(stack)];
            cursor->is_blocked = cursor->point < cursor->goal;
            if (!cursor->is_blocked) {
                (void)arrpop(stack);
            } else if (cursor->input == graph->points[cursor->point + 1].first_input) {
                arrput(graph->order, cursor->point++);
            } else {
                struct ct_input *input = &graph->inputs[cursor->input++];
                uint32_t lane = graph->points[input->from].lane;
                struct cursor *other = &cursors[lane];
                if (input->from >= other->point && other->is_blocked) {
                    input->from = other->point > graph->lanes[lane].first ? other->point - 1 : ORIGIN;
                    input->share = 0;
                } else if (input->from >= other->point) {
                    other->goal = input->from + 1;
                    arrput(stack, lane);
                }
            }
        }
    }
    arrfree(stack);
    free(cursors);
}

void ct_graph_open(struct ct_trail *trail, struct ct_graph *graph)
{
    size_t count = trail->scope->info->process_count;
    *graph = (struct ct_graph){trail->stretches, .process_count = count};
    ct_stretches_weigh(trail->stretches, graph->weights);
    graph->is_linked = ct_memory_allocate(count, sizeof *graph->is_linked);
    struct builder builder = {graph, .first_lanes = ct_memory_allocate(count + 1, sizeof(uint32_t))};
    size_t act_count = 0;
    for (size_t i = 0; i < count; i++)
        act_count += arrlenu(trail->processes[i].acts);
    /* Room for the usual case, so that these large arrays are not copied as they grow. */
    arrsetcap(graph->points, 2 * act_count + arrlenu(trail->needs) + count + 2);
    arrsetcap(builder.ties, 2 * arrlenu(trail->needs));
    begin_lane(graph, CT_NO_PROCESS, 0);
    add_point(&builder, (struct ct_point){.time = INT64_MIN});
    for (uint32_t i = 0; i < count; i++)
        lay_out_process(&builder, &trail->scope->info->processes[i], &trail->processes[i]);
    builder.first_lanes[count] = (uint32_t)arrlenu(graph->lanes);
    if (arrlenu(builder.ties) > 0)
        tie_unexplained_holds(&builder);
    tie_needs(&builder, ct_trace_team(trail->scope->trace), trail->needs);
    arrfree(trail->needs);
    file_inputs(&builder);
    graph->likeness_count = builder.likenesses.count;
    arrfree(builder.ties);
    free(builder.first_lanes);
    ct_map_free(&builder.likenesses);

    for (size_t i = 0; i < arrlenu(graph->lanes); i++)
        measure_lane(graph, &graph->lanes[i]);
    find_order(graph);
}

void ct_graph_close(struct ct_graph *graph)
{
    arrfree(graph->points);
    arrfree(graph->inputs);
    arrfree(graph->lanes);
    arrfree(graph->order);
    free(graph->is_linked);
}
