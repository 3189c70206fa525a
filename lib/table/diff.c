#include "lib/table/diff.h"

#include <math.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

static const enum ct_table_id compared[CT_DIFF_TABLE_COUNT] = {CT_TABLE_SITES, CT_TABLE_KERNELS, CT_TABLE_COMMUNICATORS,
                                                               CT_TABLE_RANKS, CT_TABLE_FUNCTIONS};

static struct ct_diff_side side_of(const struct ct_report *report)
{
    struct ct_diff_side side = {report, .ns = report->summary.duration_ns};
    const struct ct_steps *steps = &report->analysis->steps;
    if (report->summary.step_range == NULL)
        return side;
    struct ct_window window = ct_steps_window(steps);
    side.first_step = steps->rows[0].step;
    side.steps = arrlast(steps->rows).step + arrlast(steps->rows).steps - side.first_step;
    side.ns = (window.end - window.begin) / (int64_t)side.steps;
    return side;
}

static double steps_of_ranks(const struct ct_diff_side *side)
{
    return (double)MAX(side->steps, 1) * MAX(side->report->summary.selected_ranks, 1);
}

static struct ct_diff_row weigh(const struct ct_column *columns, const struct ct_joined_row *joined)
{
    struct ct_diff_row host = {.joined = joined}, gpu = host;
    for (size_t i = 0; columns[i].key; i++) {
        for (enum ct_when when = CT_BEFORE; columns[i].use > CT_USE_MEASURE && when < CT_WHEN_COUNT; when++)
            (columns[i].use == CT_USE_HOST_COST ? &host : &gpu)->ns[when] += joined->sums[when][i];
    }
    host.effect_ns = host.ns[CT_AFTER] - host.ns[CT_BEFORE];
    gpu.effect_ns = gpu.ns[CT_AFTER] - gpu.ns[CT_BEFORE];
    return fabs(gpu.effect_ns) > fabs(host.effect_ns) || host.ns[CT_BEFORE] + host.ns[CT_AFTER] == 0 ? gpu : host;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_diff_row *a = left, *b = right;
    int order = ct_array_order(llround(fabs(b->effect_ns)), llround(fabs(a->effect_ns)));
    return order ? order : ct_array_order(a->joined - b->joined, 0);
}

/* A rank that only one of the runs has did not become slower or faster. */
static struct ct_diff_table compare(const struct ct_diff *diff, enum ct_table_id id)
{
    struct ct_diff_table table = {
        .tables = {ct_table_get(diff->sides[CT_BEFORE].report, id), ct_table_get(diff->sides[CT_AFTER].report, id)}};
    const struct ct_column *columns = table.tables->columns;
    table.joined = ct_join_tables(table.tables);
    for (struct ct_joined_row *row = table.joined; row != NULL && row <= &arrlast(table.joined); row++) {
        for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
            const struct ct_diff_side *side = &diff->sides[when];
            for (size_t i = 0; columns[i].key; i++)
                row->sums[when][i] /= id == CT_TABLE_RANKS ? (double)MAX(side->steps, 1) : steps_of_ranks(side);
        }
        if (id != CT_TABLE_RANKS || (row->rows[CT_BEFORE] != CT_NO_ROW && row->rows[CT_AFTER] != CT_NO_ROW))
            arrput(table.rows, weigh(columns, row));
    }
    ct_array_sort(table.rows, sizeof *table.rows, compare_rows);
    return table;
}

static void give_verdict(struct ct_diff *diff)
{
    const struct ct_diff_side *before = &diff->sides[CT_BEFORE], *after = &diff->sides[CT_AFTER];
    ct_wording_append(&diff->verdict, "%s %s; before, %s. ", after->steps > 0 ? "A step takes" : "The run takes",
                      ct_figure_time(after->ns).text, ct_figure_time(before->ns).text);
    if (fabs(diff->change) < 0.0005)
        ct_wording_append(&diff->verdict, "That is no change.");
    else
        ct_wording_append(&diff->verdict, "That is %.1f%% %s.", 100 * fabs(diff->change),
                          diff->change > 0 ? "longer" : "shorter");
    if (diff->strong_scaling >= 0)
        ct_wording_append(&diff->verdict,
                          " From %d to %d ranks, the scaling efficiency is %.0f%% if the problem kept its size, or "
                          "%.0f%% if each rank's share did.",
                          before->report->summary.ranks, after->report->summary.ranks, 100 * diff->strong_scaling,
                          100 * diff->weak_scaling);
}

static char **add_doubt(struct ct_diff *diff)
{
    arrput(diff->doubts, NULL);
    return &arrlast(diff->doubts);
}

static void add_doubts(struct ct_diff *diff)
{
    static const char *const names[] = {"Before", "After"};
    double calls[CT_WHEN_COUNT];
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        const struct ct_report *report = diff->sides[when].report;
        const struct ct_rank_activity *own = &report->summary.total.own;
        calls[when] = (double)(own->calls - own->failed_polls) / steps_of_ranks(&diff->sides[when]);
        for (size_t i = 0; i < arrlenu(report->doubts); i++)
            ct_wording_append(add_doubt(diff), "%s: %s", names[when], report->doubts[i].message);
    }
    const struct ct_report_summary *before = &diff->sides[CT_BEFORE].report->summary,
                                   *after = &diff->sides[CT_AFTER].report->summary;
    if (diff->sides->steps == 0 && before->steps + after->steps > 0)
        ct_wording_append(add_doubt(diff), "Steps were found in only one of the runs, so they are compared whole. "
                                           "--step-at names the range or line at which steps begin.");
    if (diff->sides->steps > 0 && before->steps != after->steps && before->ranks == after->ranks &&
        MAX(calls[CT_BEFORE], calls[CT_AFTER]) > 1.5 * MIN(calls[CT_BEFORE], calls[CT_AFTER]))
        ct_wording_append(add_doubt(diff),
                          "A step has %.0f calls; before, %.0f. If the steps are passes of different loops, name the "
                          "right one with --step-at.",
                          calls[CT_AFTER], calls[CT_BEFORE]);
}

void ct_diff_open(const struct ct_report *before, const struct ct_report *after, struct ct_diff *diff)
{
    *diff = (struct ct_diff){{side_of(before), side_of(after)}, .strong_scaling = -1, .weak_scaling = -1};
    double ratio = (double)MAX(diff->sides[CT_AFTER].ns, 1) / (double)MAX(diff->sides[CT_BEFORE].ns, 1);
    diff->change = ratio - 1;
    if (before->summary.ranks != after->summary.ranks) {
        diff->weak_scaling = 1 / ratio;
        diff->strong_scaling = diff->weak_scaling * before->summary.ranks / after->summary.ranks;
    }
    for (size_t i = 0; i < CT_DIFF_TABLE_COUNT; i++)
        diff->tables[i] = compare(diff, compared[i]);
    give_verdict(diff);
    add_doubts(diff);
}

void ct_diff_close(struct ct_diff *diff)
{
    for (size_t i = 0; i < CT_DIFF_TABLE_COUNT; i++) {
        ct_join_free(diff->tables[i].joined);
        arrfree(diff->tables[i].rows);
    }
    for (size_t i = 0; i < arrlenu(diff->doubts); i++)
        arrfree(diff->doubts[i]);
    arrfree(diff->doubts);
    arrfree(diff->verdict);
}
