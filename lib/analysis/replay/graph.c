/* Ties the lanes of different processes together, and puts the points in an order in which they can be played. */
#include "lib/analysis/replay/graph.h"

#include <sys/param.h>

#include "lib/analysis/replay/change.h"
#include "lib/analysis/replay/lanes.h"
#include "lib/analysis/replay/search.h"
#include "lib/model/rules.h"

#define NO_POINT UINT32_MAX
#define NEEDS_IN_SLICE 4096

struct builder {
    struct ct_graph *graph;
    struct ct_tie *ties;
    uint32_t *first_lanes; /* by process, and one more */
};

static void tie(struct builder *builder, uint32_t point, struct ct_input input)
{
    arrput(builder->ties, ((struct ct_tie){point, input}));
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
            tie(builder, i, ct_lane_input_at(graph, &graph->lanes[last->lane], MIN(last->time, until)));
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
    uint32_t at = ct_lane_first_from(builder->graph, lane, need->end);
    while (at < lane->end && !points[at].ends_act && (points[at].time == need->end || need->is_loop))
        at++;
    return at < lane->end && points[at].ends_act ? at : NO_POINT;
}

/* If a partner's kernel was not kept, its host says more of how far it had come than an old point of its stream. */
static struct ct_input find_partner(const struct builder *builder, const struct ct_need_record *need)
{
    const struct ct_graph *graph = builder->graph;
    struct ct_input input = ct_lane_input_at(graph, lane_of(builder, need->partner), need->arrival);
    if (graph->points[input.from].time != need->arrival)
        input = ct_lane_input_at(graph, &graph->lanes[builder->first_lanes[need->partner.process]], need->arrival);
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
    for (uint32_t i = ct_lane_first_from(builder->graph, lane, need->end);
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
    if (point == arrlenu(builder->graph->points))
        ct_lanes_add_moment(builder->graph);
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
    struct ct_tie *found; /* by need */
};

static void search_slice(void *context, size_t slice)
{
    const struct search *search = context;
    for (size_t i = slice * NEEDS_IN_SLICE; i < MIN((slice + 1) * NEEDS_IN_SLICE, arrlenu(search->needs)); i++) {
        const struct ct_need_record *need = &search->needs[i];
        search->found[i] = (struct ct_tie){need->awaits ? find_waiter(search->builder, need) : NO_POINT,
                                           find_partner(search->builder, need)};
    }
}

static void tie_needs(struct builder *builder, struct ct_team *team, const struct ct_need_record *needs)
{
    struct ct_tie *found = ct_memory_allocate(arrlenu(needs), sizeof *found);
    ct_team_each(team, arrlenu(needs) / NEEDS_IN_SLICE + 1, search_slice, &(struct search){builder, needs, found});
    struct ct_graph *graph = builder->graph;
    struct ct_map meetings = {0};
    struct loop {
        uint32_t waiter;
        int64_t since;
    } *loops = NULL;
    uint32_t first_meeting = (uint32_t)arrlenu(graph->points);
    arrsetcap(builder->ties, arrlenu(builder->ties) + 2 * arrlenu(needs));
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
}

/* Needs come in an order that depends on the team, and so do the numbers of meetings. */
static int compare_inputs(const void *left, const void *right)
{
    const struct ct_input *a = left, *b = right;
    return a->slack != b->slack ? ct_array_order(a->slack, b->slack) : ct_array_order(a->from, b->from);
}

/* An error of the clocks may put an input after its point. It then has no slack. */
static void measure_lane(void *context, size_t index)
{
    struct ct_graph *graph = context;
    const struct ct_lane *lane = &graph->lanes[index];
    struct ct_point *piece = NULL;
    for (uint32_t i = lane->first; i < lane->end; i++) {
        struct ct_point *point = &graph->points[i];
        size_t count = point[1].first_input - point->first_input;
        if (count > 1)
            qsort(&graph->inputs[point->first_input], count, sizeof *graph->inputs, compare_inputs);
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
                    input->from = other->point > graph->lanes[lane].first ? other->point - 1 : CT_ORIGIN_POINT;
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
    builder.ties = ct_lanes_lay_out(trail, graph, builder.first_lanes);
    if (arrlenu(builder.ties) > 0)
        tie_unexplained_holds(&builder);
    struct ct_team *team = ct_trace_team(trail->scope->trace);
    tie_needs(&builder, team, trail->needs);
    arrfree(trail->needs);
    file_inputs(&builder);
    arrfree(builder.ties);
    free(builder.first_lanes);

    ct_team_each(team, arrlenu(graph->lanes), measure_lane, graph);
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
