#include "lib/analysis/slow/draft.h"

#include <sys/param.h>

#include "lib/base/memory.h"

#define LITTLE 0.15 /* of a rank's time */

struct ct_draft ct_draft_open(struct ct_grid *grid, enum ct_finding_kind kind)
{
    return (struct ct_draft){grid, ct_memory_allocate(grid->process_count, grid->column_count),
                             .finding = {kind, .rank = -1}};
}

void ct_draft_mark(struct ct_draft *draft, uint32_t process, struct ct_columns columns, enum ct_cell_part part)
{
    memset(ct_draft_parts(draft, process) + columns.first, part, ct_columns_count(columns));
}

void ct_draft_explain(struct ct_draft *draft)
{
    draft->explanation = ct_cause_explain(draft->grid, draft->parts);
    draft->finding.cause = draft->explanation.cause;
}

struct ct_explanation ct_draft_explain_part(const struct ct_draft *draft, enum ct_cell_part part)
{
    size_t count = draft->grid->process_count * draft->grid->column_count;
    uint8_t *parts = ct_memory_allocate(count, sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = draft->parts[i] == part            ? CT_CELL_SUBJECT
                   : draft->parts[i] == CT_CELL_MODEL ? CT_CELL_MODEL
                                                      : CT_CELL_IGNORED;
    struct ct_explanation explanation = ct_cause_explain(draft->grid, parts);
    free(parts);
    return explanation;
}

double ct_draft_caused_ns(const struct ct_draft *draft)
{
    const struct ct_grid *grid = draft->grid;
    double ns = 0;
    for (size_t cell = 0; cell < grid->process_count * grid->column_count; cell++)
        ns += draft->parts[cell] == CT_CELL_SUBJECT ? (double)grid->ledger->waits[cell].caused_ns : 0;
    return ns;
}

/* A late rank that is late only in every other step makes the median step a matter of chance, so these are means. */
void ct_draft_set_stretch(struct ct_draft *draft, struct ct_columns stretch)
{
    const struct ct_grid *grid = draft->grid;
    struct ct_slowness *slowness = &draft->slowness;
    struct ct_columns before = {grid->steady.first, MAX(stretch.first, grid->steady.first)};
    struct ct_columns after = {stretch.end, grid->steady.end};
    double steps = ct_grid_steps(grid, stretch);
    slowness->steps = (uint64_t)steps;
    slowness->step_ns = (int64_t)(ct_grid_sum(grid, grid->measured_lengths, stretch) / steps);
    slowness->has_onset = ct_columns_count(before) > 0;
    slowness->has_end = ct_columns_count(after) > 0;
    if (slowness->has_onset || slowness->has_end)
        slowness->usual_ns =
            (int64_t)ct_grid_quantile(grid->measured_lengths, slowness->has_onset ? before : after, 0.5);
}

static struct ct_extent extent_of(const struct ct_draft *draft, enum ct_cell_part part, enum ct_cell_part also)
{
    const struct ct_grid *grid = draft->grid;
    uint32_t *processes = NULL;
    struct ct_window *windows = NULL;
    bool *has_column = ct_memory_allocate(grid->column_count, sizeof *has_column);
    for (uint32_t process = 0; process < grid->process_count; process++) {
        if (memchr(ct_draft_parts(draft, process), part, grid->column_count) == NULL &&
            memchr(ct_draft_parts(draft, process), also, grid->column_count) == NULL)
            continue;
        arrput(processes, process);
        for (size_t column = 0; column < grid->column_count; column++)
            has_column[column] |= ct_draft_parts(draft, process)[column] == part;
    }
    const int64_t *bounds = grid->ledger->column_bounds;
    for (size_t column = 0; column < grid->column_count; column++) {
        if (has_column[column] && column > 0 && has_column[column - 1])
            arrlast(windows).end = bounds[column + 1];
        else if (has_column[column])
            arrput(windows, ((struct ct_window){bounds[column], bounds[column + 1]}));
    }
    free(has_column);
    return (struct ct_extent){processes, windows};
}

void ct_draft_free_extent(struct ct_extent extent)
{
    uint32_t *processes = (uint32_t *)extent.processes;
    struct ct_window *windows = (struct ct_window *)extent.windows;
    arrfree(processes);
    arrfree(windows);
}

static uint32_t find_chief(const struct ct_draft *draft, const uint32_t *subjects)
{
    const struct ct_grid *grid = draft->grid;
    uint32_t chief = subjects[0];
    int64_t most = -1;
    for (size_t i = 0; i < arrlenu(subjects); i++) {
        int64_t work = 0;
        for (size_t column = 0; column < grid->column_count; column++)
            if (ct_draft_parts(draft, subjects[i])[column] == CT_CELL_SUBJECT)
                work += ct_ledger_spending(grid->ledger, subjects[i], column).work_ns;
        chief = work > most ? subjects[i] : chief;
        most = MAX(most, work);
    }
    return chief;
}

/* A transfer that stands still holds up one rank, and through that one many more. So it comes first if it is long. */
static int64_t weight_of(const struct ct_hold_up *hold_up, int64_t lost_ns)
{
    return hold_up->reason == CT_REASON_NO_PROGRESS && hold_up->ns > lost_ns / 2 ? INT64_MAX / 2 + hold_up->ns
                                                                                 : hold_up->ns;
}

/* The ledger knows the costliest place among the steps. For any other time, the whole run's must do. */
static enum ct_wait_reason find_wait_place(struct ct_draft *draft, const uint32_t *subjects, uint32_t chief)
{
    struct ct_analysis *analysis = draft->grid->analysis;
    struct ct_slowness *slowness = &draft->slowness;
    const struct ct_hold_up *most = &(struct ct_hold_up){0};
    int64_t lost_ns = slowness->lost_ns * (int64_t)MAX(slowness->steps, 1);
    for (size_t i = 0; i < 2 * arrlenu(subjects); i++) {
        const struct ct_hold_up *hold_up = &analysis->ledger.hold_ups[subjects[i / 2]][i % 2];
        most = weight_of(hold_up, lost_ns) > weight_of(most, lost_ns) ? hold_up : most;
    }
    const int64_t *bounds = analysis->ledger.column_bounds;
    struct ct_window when = draft->finding.when;
    if (most->ns > 0 && when.end > bounds[draft->grid->steady.first] && when.begin < bounds[draft->grid->steady.end]) {
        slowness->wait_function = most->place.function->name;
        slowness->wait_path =
            ct_site_find(analysis->trace, &analysis->scope.info->processes[most->place.process], most->place.site);
        slowness->wait_comm = most->place.comm;
        slowness->wait_kind = most->kind;
        return most->reason;
    }
    const struct ct_ranks *ranks = &analysis->ranks;
    for (const struct ct_wait_row *wait = ranks->waits; wait != ranks->waits + arrlenu(ranks->waits); wait++) {
        if (wait->cause == ranks->rows[chief].rank) {
            slowness->wait_function = wait->function;
            slowness->wait_path = wait->path;
            slowness->wait_kind = wait->edge_kind;
            return wait->reason;
        }
    }
    return CT_REASON_ARRIVAL;
}

/* Transfers also stand still beside a rank that simply has more work. Had they moved, the others would wait for it at
 * their next meeting instead. So progress is the cause only if that rank then waits itself, or they do nothing else. */
static bool is_work_the_cause(const struct ct_draft *draft)
{
    const struct ct_grid *grid = draft->grid;
    double work[CT_CELL_PART_COUNT] = {0}, span[CT_CELL_PART_COUNT] = {0};
    for (uint32_t process = 0; process < grid->process_count; process++) {
        for (size_t column = grid->steady.first; column < grid->steady.end; column++) {
            enum ct_cell_part part = ct_draft_parts(draft, process)[column];
            work[part] += (double)ct_ledger_spending(grid->ledger, process, column).work_ns;
            span[part] += grid->measured_lengths[column] * grid->steps[column];
        }
    }
    return draft->explanation.side != 0 && work[CT_CELL_SUBJECT] > (1 - LITTLE) * span[CT_CELL_SUBJECT] &&
           work[CT_CELL_MODEL] > LITTLE * span[CT_CELL_MODEL];
}

static void name_ranks(struct ct_draft *draft, const uint32_t *subjects)
{
    struct ct_analysis *analysis = draft->grid->analysis;
    struct ct_finding *finding = &draft->finding;
    struct ct_slowness *slowness = &draft->slowness;
    for (size_t i = 0; i < arrlenu(subjects); i++)
        arrput(finding->ranks, analysis->ranks.rows[subjects[i]].rank);
    if (slowness->is_of_all_ranks && finding->kind != CT_FINDING_SERIALISATION)
        return;

    uint32_t chief = find_chief(draft, subjects);
    if (find_wait_place(draft, subjects, chief) == CT_REASON_NO_PROGRESS && !is_work_the_cause(draft))
        finding->cause = CT_CAUSE_NO_PROGRESS;
    if (slowness->is_of_all_ranks || slowness->moves)
        return;
    finding->rank = analysis->ranks.rows[chief].rank;
    const struct ct_region *range = ct_work_excess(&analysis->work, chief, &slowness->range_ns);
    slowness->range = 2 * slowness->range_ns >= slowness->lost_ns * (int64_t)MAX(slowness->steps, 1) ? range : NULL;
}

void ct_draft_publish(struct ct_draft *draft)
{
    struct ct_analysis *analysis = draft->grid->analysis;
    struct ct_finding *finding = &draft->finding;
    struct ct_slowness *slowness = &draft->slowness;
    const struct ct_explanation *explanation = &draft->explanation;
    struct ct_extent subject = extent_of(draft, CT_CELL_SUBJECT, CT_CELL_SUBJECT);
    if (subject.processes == NULL || subject.windows == NULL) {
        ct_draft_free_extent(subject);
        ct_draft_free_extent(slowness->change.subject);
        ct_draft_discard(draft);
        return;
    }
    if (finding->when.end == 0)
        finding->when = (struct ct_window){subject.windows[0].begin, arrlast(subject.windows).end};
    if (finding->ns == 0)
        finding->ns = slowness->is_of_all_ranks ? finding->gain_ns * draft->grid->process_count
                                                : (int64_t)ct_draft_caused_ns(draft);
    name_ranks(draft, subject.processes);

    slowness->side = explanation->side;
    slowness->work_path = explanation->work_path;
    slowness->kernel = explanation->kernel;
    slowness->next_call = explanation->next_call;
    slowness->next_path = explanation->next_path;
    finding->path = slowness->work_path != NULL   ? slowness->work_path
                    : slowness->next_path != NULL ? slowness->next_path
                                                  : slowness->wait_path;
    if (slowness->change.subject.processes == NULL) {
        slowness->change.subject = extent_of(draft, CT_CELL_SUBJECT, CT_CELL_FOLLOWER);
        slowness->change.model = extent_of(draft, CT_CELL_MODEL, CT_CELL_MODEL);
    }
    ct_draft_free_extent(subject);

    struct ct_slowness *kept = ct_memory_allocate(1, sizeof *kept);
    *kept = *slowness;
    finding->details = kept;
    arrput(analysis->slownesses, kept);
    arrput(analysis->findings, *finding);
    free(draft->parts);
}

void ct_draft_discard(struct ct_draft *draft)
{
    free(draft->parts);
}
