/* Threads lay out slices of the processes, right into the graph's arrays. So each slice first counts what it will need.
 * It numbers likenesses on its own, and these numbers are then replaced by those that one thread would have given. */
#include "lib/analysis/replay/lanes.h"

#include <sys/param.h>

#include "lib/analysis/replay/search.h"
#include "lib/analysis/replay/streams.h"
#include "lib/model/blind.h"

#define SLICES_PER_THREAD 4

/* Numbers of points and lanes, or places among them. */
struct extent {
    uint32_t points, lanes;
};

struct slice {
    struct ct_trail *trail;
    struct ct_graph *graph;
    uint32_t *first_lanes;
    uint32_t first_process, end_process;
    struct extent size, first, next;
    struct ct_tie *ties; /* an stb_ds array */
    struct ct_map own_numbers;
    struct likeness {
        struct ct_key key;
        uint32_t number; /* in the graph */
    } * likenesses;      /* an stb_ds array, by the slice's own number */
} __attribute__((aligned(CT_CACHE_LINE)));

uint32_t ct_lane_first_from(const struct ct_graph *graph, const struct ct_lane *lane, int64_t time)
{
    return lane->first + (uint32_t)ct_search_below(&graph->points[lane->first].time, lane->end - lane->first,
                                                   sizeof *graph->points, time);
}

struct ct_input ct_lane_input_at(const struct ct_graph *graph, const struct ct_lane *lane, int64_t time)
{
    const struct ct_point *points = graph->points;
    uint32_t next = ct_lane_first_from(graph, lane, time);
    if (next < lane->end && points[next].time == time)
        return (struct ct_input){
            time, .from = next + (points[next].ends_act && next + 1 < lane->end && points[next + 1].time == time)};
    if (next == lane->first)
        return (struct ct_input){time, .from = CT_ORIGIN_POINT};
    bool is_in_work = next < lane->end && ct_graph_is_work(&points[next]);
    return (struct ct_input){time, next - 1,
                             .share = is_in_work ? (float)(time - points[next - 1].time) /
                                                       (float)(points[next].time - points[next - 1].time)
                                                 : 0};
}

void ct_lanes_add_moment(struct ct_graph *graph)
{
    uint32_t point = (uint32_t)arrlenu(graph->points);
    arrput(graph->points, ((struct ct_point){INT64_MIN, .lane = (uint32_t)arrlenu(graph->lanes)}));
    arrput(graph->lanes, ((struct ct_lane){CT_NO_PROCESS, 0, point, point + 1}));
}

static void begin_lane(struct slice *slice, uint32_t process, uint32_t location)
{
    slice->graph->lanes[slice->next.lanes++] =
        (struct ct_lane){process, location, slice->next.points, slice->next.points};
}

CT_INLINE uint32_t add_point(struct slice *slice, struct ct_point point)
{
    point.lane = slice->next.lanes - 1;
    if (point.effort != CT_EFFORT_FIXED) {
        struct ct_key key = {point.effort, point.likeness};
        point.likeness = (uint32_t)ct_map_number(&slice->own_numbers, key);
        if (point.likeness == arrlenu(slice->likenesses))
            arrput(slice->likenesses, (struct likeness){.key = key});
    }
    slice->graph->points[slice->next.points] = point;
    slice->graph->lanes[point.lane].end++;
    return slice->next.points++;
}

static void tie(struct slice *slice, uint32_t point, struct ct_input input)
{
    arrput(slice->ties, ((struct ct_tie){point, input}));
}

/* The first and the last point of an act. */
struct span {
    uint32_t begin, end;
};

/* An act has two points, and a third if one of these holds. */
static bool follows_a_gap(const struct ct_act *calls, size_t index)
{
    return index == 0 || calls[index - 1].end < calls[index].begin - calls[index].work_ns;
}

static bool awaits_launches(const struct ct_act *on_stream)
{
    return on_stream->last_launched > on_stream->launched || on_stream->starved_ns > 0;
}

/* The host's lane has one more point at its end, if this holds. */
static bool outlasts_calls(const struct ct_trail_process *process, size_t call_count)
{
    return process->totals.host_end > (call_count > 0 ? process->acts[call_count - 1].end : INT64_MIN);
}

static struct span lay_out_call(struct slice *slice, const struct ct_act *calls, size_t index)
{
    const struct ct_act *act = &calls[index];
    if (follows_a_gap(calls, index))
        add_point(slice, (struct ct_point){.time = act->begin - act->work_ns});
    enum ct_effort effort = act->kind == CT_ACT_TRANSFER ? CT_EFFORT_TRANSFER
                            : act->kind == CT_ACT_WORK   ? CT_EFFORT_HOST
                                                         : CT_EFFORT_FIXED;
    uint32_t begin = add_point(slice, (struct ct_point){act->begin, .own_ns = INT64_MAX, .likeness = act->work_likeness,
                                                        .effort = CT_EFFORT_HOST, .is_long = act->is_long});
    return (struct span){begin, add_point(slice, (struct ct_point){act->end, .own_ns = INT64_MAX, .bytes = act->bytes,
                                                                   .likeness = act->likeness, .effort = (uint8_t)effort,
                                                                   .is_long = act->is_long, .ends_act = true})};
}

/* If only NCCL's kernels were timed, the work that they were queued behind shows as the delay of their start. */
static struct span lay_out_on_stream(struct slice *slice, const struct ct_act *act, uint32_t host, bool sees_work)
{
    const struct ct_graph *graph = slice->graph;
    struct span span;
    span.begin = add_point(slice, (struct ct_point){act->begin, .own_ns = INT64_MAX, .likeness = act->likeness,
                                                    .effort = sees_work ? CT_EFFORT_FIXED : CT_EFFORT_GPU,
                                                    .is_long = act->is_long});
    if (act->launch_is_known)
        tie(slice, span.begin, ct_lane_input_at(graph, &graph->lanes[host], act->launched));
    bool is_work = act->kind == CT_ACT_WORK;
    span.end = add_point(slice, (struct ct_point){act->end - act->starved_ns, .own_ns = act->work_ns,
                                                  .piece_ns = act->goes_on ? -1 : 0, .bytes = act->bytes,
                                                  .likeness = act->likeness,
                                                  .effort = is_work ? CT_EFFORT_GPU : CT_EFFORT_TRANSFER,
                                                  .is_long = act->is_long, .ends_act = !is_work});
    if (awaits_launches(act)) {
        span.end = add_point(slice, (struct ct_point){.time = act->end});
        tie(slice, span.end, ct_lane_input_at(graph, &graph->lanes[host], act->last_launched));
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

static void tie_streams(struct slice *slice, const struct ct_act *acts, const struct span *spans)
{
    const struct ct_graph *graph = slice->graph;
    struct ct_handover *handovers = ct_streams_infer(acts);
    for (size_t i = 0; i < arrlenu(handovers); i++) {
        struct ct_handover handover = handovers[i];
        uint32_t from = spans[handover.awaited].end;
        tie(slice,
            acts[handover.waiter].lane == CT_HOST_LANE ? spans[handover.waiter].end : spans[handover.waiter].begin,
            handover.time == acts[handover.awaited].end
                ? (struct ct_input){handover.time, .from = from}
                : ct_lane_input_at(graph, &graph->lanes[graph->points[from].lane], handover.time));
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

static void prepare_streams(const struct ct_graph *graph, struct ct_trail_process *process)
{
    bool has_streams = false, synchronizes = false;
    for (size_t i = 0; i < arrlenu(process->acts); i++) {
        has_streams |= process->acts[i].lane != CT_HOST_LANE;
        synchronizes |= process->acts[i].kind == CT_ACT_SYNC || process->acts[i].kind == CT_ACT_MAY_SYNC;
    }
    if (!has_streams)
        return;
    ct_array_sort(process->acts, sizeof *process->acts, compare_acts);
    name_pieces(process->acts);
    if (synchronizes)
        return;

    struct ct_act *waits = ct_streams_infer_waits(process->acts);
    for (size_t i = 0; i < arrlenu(waits); i++) {
        double weight = ct_graph_weight(graph, &(struct ct_point){waits[i].end, .is_long = waits[i].is_long});
        process->totals.work_ns -=
            MIN((int64_t)(weight * (double)(waits[i].end - waits[i].begin)), process->totals.work_ns);
        arrput(process->acts, waits[i]);
    }
    arrfree(waits);
    ct_array_sort(process->acts, sizeof *process->acts, compare_acts);
}

static void count_process(const struct ct_trail_process *process, struct extent *size)
{
    const struct ct_act *acts = process->acts;
    size_t count = arrlenu(acts), i = 0;
    size->lanes++;
    for (; i < count && acts[i].lane == CT_HOST_LANE; i++)
        size->points += 2 + follows_a_gap(acts, i);
    size->points += outlasts_calls(process, i);
    for (; i < count; i++) {
        size->lanes += i == 0 || acts[i - 1].lane != acts[i].lane;
        size->points += 2 + awaits_launches(&acts[i]);
    }
}

static void lay_out_process(struct slice *slice, const struct ct_process *known, struct ct_trail_process *process)
{
    const struct ct_act *acts = process->acts;
    size_t count = arrlenu(acts), i = 0;
    struct span *spans = ct_memory_allocate(count, sizeof *spans);
    uint32_t host = slice->first_lanes[known->index] = slice->next.lanes;
    begin_lane(slice, known->index, CT_HOST_LANE);
    for (; i < count && acts[i].lane == CT_HOST_LANE; i++)
        spans[i] = lay_out_call(slice, acts, i);
    if (outlasts_calls(process, i))
        add_point(slice, (struct ct_point){.time = process->totals.host_end});
    bool has_streams = i < count;
    for (; i < count; i++) {
        if (i == 0 || acts[i - 1].lane != acts[i].lane)
            begin_lane(slice, known->index, acts[i].lane);
        bool sees_work =
            process->totals.devices != 0 &&
            (acts[i].kind == CT_ACT_WORK || ct_blind_ns(known, acts[i].launched, acts[i].launched + 1) == 0);
        spans[i] = lay_out_on_stream(slice, &acts[i], host, sees_work);
    }
    if (has_streams)
        tie_streams(slice, acts, spans);
    free(spans);
    arrfree(process->acts);
}

static void count_slice(void *slices, size_t index)
{
    struct slice *slice = (struct slice *)slices + index;
    for (uint32_t i = slice->first_process; i < slice->end_process; i++) {
        prepare_streams(slice->graph, &slice->trail->processes[i]);
        count_process(&slice->trail->processes[i], &slice->size);
    }
}

static void lay_out_slice(void *slices, size_t index)
{
    struct slice *slice = (struct slice *)slices + index;
    for (uint32_t i = slice->first_process; i < slice->end_process; i++)
        lay_out_process(slice, &slice->trail->scope->info->processes[i], &slice->trail->processes[i]);
    ct_map_free(&slice->own_numbers);
}

static void renumber_slice(void *slices, size_t index)
{
    struct slice *slice = (struct slice *)slices + index;
    struct ct_point *points = slice->graph->points;
    for (uint32_t i = slice->first.points; i < slice->next.points; i++)
        if (points[i].effort != CT_EFFORT_FIXED)
            points[i].likeness = slice->likenesses[points[i].likeness].number;
    arrfree(slice->likenesses);
}

/* The origin comes first. Each need may later add a meeting, and the points should not have to move then. */
static void make_room(struct ct_graph *graph, struct slice *slices, size_t count, size_t need_count)
{
    struct extent end = {1, 1};
    for (size_t i = 0; i < count; i++) {
        slices[i].first = slices[i].next = end;
        end.points += slices[i].size.points;
        end.lanes += slices[i].size.lanes;
    }
    arrsetcap(graph->points, end.points + need_count + 1);
    ct_lanes_add_moment(graph);
    arrsetlen(graph->points, end.points);
    arrsetlen(graph->lanes, end.lanes);
}

static size_t number_likenesses(struct slice *slices, size_t count)
{
    struct ct_map numbers = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < arrlenu(slices[i].likenesses); j++)
            slices[i].likenesses[j].number = (uint32_t)ct_map_number(&numbers, slices[i].likenesses[j].key);
    size_t likeness_count = numbers.count;
    ct_map_free(&numbers);
    return likeness_count;
}

struct ct_tie *ct_lanes_lay_out(struct ct_trail *trail, struct ct_graph *graph, uint32_t *first_lanes)
{
    struct ct_team *team = ct_trace_team(trail->scope->trace);
    size_t processes = graph->process_count, count = MIN(processes, (size_t)SLICES_PER_THREAD * team->thread_count);
    struct slice *slices = ct_memory_allocate_lines(count, sizeof *slices);
    for (size_t i = 0; i < count; i++)
        slices[i] = (struct slice){trail, graph, first_lanes, (uint32_t)(i * processes / count),
                                   .end_process = (uint32_t)((i + 1) * processes / count)};
    ct_team_each(team, count, count_slice, slices);
    make_room(graph, slices, count, arrlenu(trail->needs));
    ct_team_each(team, count, lay_out_slice, slices);
    first_lanes[processes] = (uint32_t)arrlenu(graph->lanes);
    graph->likeness_count = number_likenesses(slices, count);
    ct_team_each(team, count, renumber_slice, slices);

    struct ct_tie *ties = NULL;
    for (size_t i = 0; i < count; i++) {
        CT_ARRAY_APPEND(ties, slices[i].ties);
        arrfree(slices[i].ties);
    }
    free(slices);
    return ties;
}
