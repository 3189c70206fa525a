#include "lib/analysis/replay/savings.h"

#include <sys/param.h>

#include "lib/analysis/replay/search.h"

enum role {
    BYSTANDER,
    SUBJECT,
    MODEL,
};

struct plan {
    const struct ct_graph *graph;
    const struct ct_change *change;
    bool *subjects, *models, *receivers; /* by process */
    uint8_t *roles;                      /* by point; only the first of a piece has one */
    float *levels;                       /* by point: how long a subject's piece is to take */
};

static int compare_pieces(const void *left, const void *right)
{
    const struct ct_piece *a = left, *b = right;
    return a->ns != b->ns ? (a->ns > b->ns) - (a->ns < b->ns) : ct_array_order(a->point, b->point);
}

static bool begins_piece(const struct ct_point *point)
{
    return point->effort != CT_EFFORT_FIXED && point->piece_ns >= 0;
}

struct sorting {
    struct ct_piece *pieces;
    size_t *begins; /* by likeness, and one more */
};

static void sort_like_pieces(void *context, size_t likeness)
{
    const struct sorting *sorting = context;
    size_t begin = sorting->begins[likeness], count = sorting->begins[likeness + 1] - begin;
    if (count > 1)
        qsort(&sorting->pieces[begin], count, sizeof *sorting->pieces, compare_pieces);
}

struct ct_piece *ct_savings_sort(const struct ct_graph *graph, struct ct_team *team)
{
    const struct ct_point *points = graph->points;
    struct sorting sorting = {.begins = ct_memory_allocate(graph->likeness_count + 1, sizeof *sorting.begins)};
    for (uint32_t i = 0; i < graph->point_count; i++)
        if (begins_piece(&points[i]))
            sorting.begins[points[i].likeness]++;
    for (size_t i = 1; i <= graph->likeness_count; i++)
        sorting.begins[i] += sorting.begins[i - 1];
    arrsetlen(sorting.pieces, sorting.begins[graph->likeness_count]);
    for (uint32_t i = 0; i < graph->point_count; i++)
        if (begins_piece(&points[i]))
            sorting.pieces[--sorting.begins[points[i].likeness]] =
                (struct ct_piece){points[i].likeness, i, points[i].piece_ns};
    ct_team_each(team, graph->likeness_count, sort_like_pieces, &sorting);
    free(sorting.begins);
    return sorting.pieces;
}

static bool *set_of(const struct ct_graph *graph, const uint32_t *processes)
{
    bool *set = ct_memory_allocate(graph->process_count, sizeof *set);
    memset(set, processes == NULL, graph->process_count);
    for (size_t i = 0; i < arrlenu(processes); i++)
        set[processes[i]] = true;
    return set;
}

/* A piece belongs to the window that holds its middle. */
static bool is_within(const struct ct_window *windows, const struct ct_point *point)
{
    int64_t time = point->time - point->own_ns / 2;
    size_t before = CT_SEARCH_BELOW(windows, end, time + 1);
    return windows == NULL || (before < arrlenu(windows) && windows[before].begin <= time);
}

static bool is_link(const struct plan *plan, uint32_t from, uint32_t to)
{
    return from != CT_NO_PROCESS && to != CT_NO_PROCESS &&
           ((plan->subjects[from] && plan->receivers[to]) ||
            (plan->change->in_both_directions && plan->subjects[to] && plan->receivers[from]));
}

static bool meeting_has_link(const struct plan *plan, uint32_t meeting)
{
    const struct ct_graph *graph = plan->graph;
    bool has_subject = false, has_receiver = false;
    for (uint32_t i = graph->points[meeting].first_input; i < graph->points[meeting + 1].first_input; i++) {
        uint32_t member = ct_graph_process(graph, graph->inputs[i].from);
        has_subject |= member != CT_NO_PROCESS && plan->subjects[member];
        has_receiver |= member != CT_NO_PROCESS && plan->receivers[member];
    }
    return has_subject && has_receiver;
}

/* Meetings come last among the points, and their roles were set before. */
static bool uses_link(const struct plan *plan, uint32_t point)
{
    const struct ct_graph *graph = plan->graph;
    uint32_t self = ct_graph_process(graph, point);
    for (uint32_t i = graph->points[point].first_input; i < graph->points[point + 1].first_input; i++) {
        const struct ct_input *input = &graph->inputs[i];
        uint32_t other = ct_graph_process(graph, input->from);
        if (other == CT_NO_PROCESS ? plan->roles[input->from] == SUBJECT
            : input->is_send       ? is_link(plan, self, other)
                                   : is_link(plan, other, self))
            return true;
    }
    return false;
}

static bool is_concerned(const struct ct_change *change, const struct ct_point *point)
{
    if (change->kind == CT_CHANGE_TRANSFERS || change->kind == CT_CHANGE_IDEAL_NETWORK)
        return point->effort == CT_EFFORT_TRANSFER;
    unsigned sides = change->sides != 0 ? change->sides : CT_SIDE_BOTH;
    return ct_graph_is_work(point) && (sides & (point->effort == CT_EFFORT_HOST ? CT_SIDE_HOST : CT_SIDE_GPU));
}

static void cast_roles(struct plan *plan)
{
    const struct ct_graph *graph = plan->graph;
    const struct ct_change *change = plan->change;
    bool by_link = change->kind == CT_CHANGE_TRANSFERS;
    for (uint32_t i = (uint32_t)graph->point_count; i-- > 0;) {
        const struct ct_point *point = &graph->points[i];
        uint32_t process = ct_graph_process(graph, i);
        plan->levels[i] = point->piece_ns;
        if (process == CT_NO_PROCESS)
            plan->roles[i] = by_link && meeting_has_link(plan, i) ? SUBJECT : BYSTANDER;
        else if (!begins_piece(point) || !is_concerned(change, point))
            continue;
        else if ((by_link ? uses_link(plan, i) : plan->subjects[process]) && is_within(change->subject.windows, point))
            plan->roles[i] = SUBJECT;
        else if (plan->models[process] && is_within(change->model.windows, point))
            plan->roles[i] = MODEL;
    }
}

static double weight_of(const struct plan *plan, uint32_t point)
{
    return ct_graph_weight(plan->graph, &plan->graph->points[point]);
}

/* The subject's pieces take the lengths of the model's, in order of length. So if the model's take 10, 10, 10 and 50,
 * and the subject's 20, 20, 100 and 300, these become 10, 10, 10 and 50. A piece never gets longer. */
static void match_like_pieces(struct plan *plan, const struct ct_piece *pieces, size_t count, const double *weights)
{
    double passed = 0, passed_in_model = 0;
    float level = 0;
    for (size_t i = 0, next = 0; i < count; i++) {
        if (plan->roles[pieces[i].point] != SUBJECT)
            continue;
        double weight = weight_of(plan, pieces[i].point);
        double goal = (passed + weight / 2) / weights[SUBJECT] * weights[MODEL];
        passed += weight;
        for (; next < count && passed_in_model < goal; next++) {
            if (plan->roles[pieces[next].point] == MODEL) {
                passed_in_model += weight_of(plan, pieces[next].point);
                level = pieces[next].ns;
            }
        }
        plan->levels[pieces[i].point] = MIN(pieces[i].ns, level);
    }
}

/* Some work has no like in the model, as when one rank alone writes a checkpoint, or a rank at the edge of a grid makes
 * other calls. All such work together comes down to what the model does that the subject does not. */
static bool bring_to_model(struct plan *plan, const struct ct_piece *pieces)
{
    double matched[3] = {0}, all[3] = {0}, unmatched_ns[CT_EFFORT_TRANSFER + 1][3] = {0};
    uint32_t *unmatched = NULL;
    for (size_t begin = 0, end; begin < arrlenu(pieces); begin = end) {
        double weights[3] = {0}, ns[3] = {0};
        for (end = begin; end < arrlenu(pieces) && pieces[end].likeness == pieces[begin].likeness; end++) {
            enum role role = plan->roles[pieces[end].point];
            double weight = role != BYSTANDER ? weight_of(plan, pieces[end].point) : 0;
            weights[role] += weight;
            ns[role] += weight * pieces[end].ns;
        }
        bool is_matched = weights[SUBJECT] > 0 && weights[MODEL] > 0;
        for (enum role role = SUBJECT; role <= MODEL; role++) {
            all[role] += weights[role];
            matched[role] += is_matched ? weights[role] : 0;
            unmatched_ns[plan->graph->points[pieces[begin].point].effort][role] += is_matched ? 0 : ns[role];
        }
        if (is_matched)
            match_like_pieces(plan, &pieces[begin], end - begin, weights);
        for (size_t i = begin; !is_matched && i < end; i++)
            if (plan->roles[pieces[i].point] == SUBJECT)
                arrput(unmatched, pieces[i].point);
    }
    const double *sizes = matched[MODEL] > 0 ? matched : all;
    for (size_t i = 0; all[MODEL] > 0 && i < arrlenu(unmatched); i++) {
        const struct ct_point *point = &plan->graph->points[unmatched[i]];
        const double *ns = unmatched_ns[point->effort];
        double level = ns[MODEL] * sizes[SUBJECT] / sizes[MODEL];
        if (ct_graph_is_work(point) && level < ns[SUBJECT])
            plan->levels[unmatched[i]] *= (float)(level / ns[SUBJECT]);
    }
    arrfree(unmatched);
    return all[SUBJECT] == 0 || (plan->change->kind == CT_CHANGE_WORK ? all : matched)[MODEL] > 0;
}

static void bring_to_rate(struct plan *plan, double bytes_per_ns)
{
    for (size_t i = 0; i < plan->graph->point_count; i++)
        if (plan->roles[i] == SUBJECT)
            plan->levels[i] = MIN(plan->levels[i], (float)(plan->graph->points[i].bytes / bytes_per_ns));
}

static void even_like_pieces(struct plan *plan)
{
    const struct ct_graph *graph = plan->graph;
    bool *is_apart = set_of(graph, plan->change->apart);
    struct sum {
        double ns, weight;
    }(*sums)[2] = ct_memory_allocate(graph->likeness_count, sizeof *sums);
    for (uint32_t i = 0; i < graph->point_count; i++) {
        if (plan->roles[i] == SUBJECT) {
            struct sum *sum = &sums[graph->points[i].likeness][is_apart[ct_graph_process(graph, i)]];
            sum->ns += weight_of(plan, i) * plan->levels[i];
            sum->weight += weight_of(plan, i);
        }
    }
    for (uint32_t i = 0; i < graph->point_count; i++) {
        if (plan->roles[i] == SUBJECT) {
            const struct sum *sum = &sums[graph->points[i].likeness][is_apart[ct_graph_process(graph, i)]];
            plan->levels[i] = (float)(sum->ns / sum->weight);
        }
    }
    free(sums);
    free(is_apart);
}

static void even_totals(struct plan *plan, enum ct_effort effort)
{
    const struct ct_graph *graph = plan->graph;
    double *totals = ct_memory_allocate(graph->process_count, sizeof *totals), sum = 0, count = 0;
    for (uint32_t i = 0; i < graph->point_count; i++)
        if (plan->roles[i] == SUBJECT && graph->points[i].effort == effort)
            totals[ct_graph_process(graph, i)] += weight_of(plan, i) * plan->levels[i];
    for (size_t i = 0; i < graph->process_count; i++) {
        sum += totals[i];
        count += totals[i] > 0;
    }
    for (uint32_t i = 0; i < graph->point_count; i++)
        if (plan->roles[i] == SUBJECT && graph->points[i].effort == effort && plan->levels[i] > 0)
            plan->levels[i] *= (float)(sum / count / totals[ct_graph_process(graph, i)]);
    free(totals);
}

/* The points of one piece save in proportion to their times. */
static void save_down_to_levels(const struct plan *plan, int64_t *saved)
{
    const struct ct_point *points = plan->graph->points;
    for (size_t i = 0, first = 0; i < plan->graph->point_count; i++) {
        first = begins_piece(&points[i]) ? i : first;
        if (points[i].effort == CT_EFFORT_FIXED || plan->roles[first] != SUBJECT)
            continue;
        double ns = points[first].piece_ns, share = ns > 0 ? (double)points[i].own_ns / ns : i == first;
        saved[i] = (int64_t)((ns - plan->levels[first]) * share);
    }
}

static void save_waiting(const struct plan *plan, int64_t *saved)
{
    const struct ct_graph *graph = plan->graph;
    for (uint32_t i = 0; i < graph->point_count; i++) {
        const struct ct_point *point = &graph->points[i];
        if (!point->ends_act || !plan->subjects[ct_graph_process(graph, i)] ||
            !is_within(plan->change->subject.windows, point))
            continue;
        for (uint32_t j = point->first_input; j < point[1].first_input; j++)
            saved[i] = graph->inputs[j].is_remote ? MAX(point->slack, 1) : saved[i];
    }
}

bool ct_savings_find(const struct ct_graph *graph, const struct ct_piece *pieces, const struct ct_change *change,
                     bool across_kinds, int64_t *saved)
{
    struct plan plan = {graph,
                        change,
                        set_of(graph, change->subject.processes),
                        set_of(graph, change->model.processes),
                        set_of(graph, change->receivers),
                        ct_memory_allocate(graph->point_count, sizeof *plan.roles),
                        ct_memory_allocate(graph->point_count, sizeof *plan.levels)};
    bool has_model = true;
    if (change->kind == CT_CHANGE_NO_WAITING) {
        save_waiting(&plan, saved);
    } else {
        cast_roles(&plan);
        if (change->kind == CT_CHANGE_EVEN_WORK)
            even_like_pieces(&plan);
        else if (change->kind == CT_CHANGE_IDEAL_NETWORK)
            memset(plan.levels, 0, graph->point_count * sizeof *plan.levels);
        else if (change->kind == CT_CHANGE_TRANSFERS && change->bytes_per_second > 0)
            bring_to_rate(&plan, change->bytes_per_second / 1e9);
        else
            has_model = bring_to_model(&plan, pieces);
        for (enum ct_effort effort = CT_EFFORT_HOST; across_kinds && effort <= CT_EFFORT_GPU; effort++)
            even_totals(&plan, effort);
        save_down_to_levels(&plan, saved);
    }
    free(plan.subjects);
    free(plan.models);
    free(plan.receivers);
    free(plan.roles);
    free(plan.levels);
    return has_model;
}
