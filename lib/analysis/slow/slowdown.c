/* A slowdown is a stretch of steps that take longer than those before, because all ranks work longer or because their
 * transfers do. */
#include <math.h>
#include <sys/param.h>

#include "lib/analysis/slow/draft.h"
#include "lib/analysis/slow/stretch.h"
#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

#define SURE_BEFORE 8
#define LEAST_LENGTH 4
#define LEAST_FACTOR 1.15
#define PASSING_FACTOR 1.5 /* for one that ends again, or that a busy machine could have caused */
#define LEAST_RUN_SHARE 0.04
#define TIMES_ERROR 5
#define LEAST_SPARED 0.125 /* of the ranks */

/* The best split of a steady rise lies in its middle. This goes back to where the steps were last as quick as at first,
 * and on to the end unless they become quick again. */
static struct ct_columns widen(const struct ct_grid *grid, struct ct_columns stretch)
{
    struct ct_columns steady = grid->steady;
    size_t span = MAX(CT_LEAST_BEFORE, (stretch.first - steady.first) / 8);
    double start = ct_grid_quantile(grid->lengths, (struct ct_columns){steady.first, steady.first + span}, 0.5);
    double raised = ct_grid_quantile(grid->lengths, stretch, 0.5);
    double limit = MAX(1.08 * start, start + 0.12 * (raised - start));
    while (stretch.first >= steady.first + 2 * span && grid->lengths[stretch.first - 1] > limit &&
           ct_grid_quantile(grid->lengths, (struct ct_columns){stretch.first - span, stretch.first}, 0.4) > limit)
        stretch.first--;
    struct ct_columns after = {stretch.end, steady.end};
    if (ct_columns_count(after) < CT_LEAST_BEFORE || ct_grid_quantile(grid->lengths, after, 0.5) > (start + raised) / 2)
        stretch.end = steady.end;
    return stretch;
}

static bool stands_out(const struct ct_grid *grid, struct ct_columns before, struct ct_columns stretch)
{
    double usual = ct_grid_quantile(grid->lengths, before, 0.5), slow = ct_grid_quantile(grid->lengths, stretch, 0.5);
    double noise = ct_noise(grid->lengths + grid->steady.first, ct_columns_count(grid->steady));
    double error = noise * sqrt(1 / (double)ct_columns_count(before) + 1 / (double)ct_columns_count(stretch));
    double loss = (slow - usual) * ct_grid_steps(grid, stretch);
    return slow >= (stretch.end < grid->steady.end ? PASSING_FACTOR : LEAST_FACTOR) * usual &&
           slow - usual >= TIMES_ERROR * error && loss >= MAX(CT_LEAST_LOSS, LEAST_RUN_SHARE * grid->steady_ns) &&
           ct_grid_quantile(grid->lengths, stretch, 0.25) > ct_grid_quantile(grid->lengths, before, 0.75);
}

static double rise_of(const double *values, struct ct_columns before, struct ct_columns stretch)
{
    return ct_grid_quantile(values, stretch, 0.5) - ct_grid_quantile(values, before, 0.5);
}

/* Returns false if neither work nor transfers have grown, but only the waiting. In a chain a step grows by the work of
 * all ranks together, so there it is the factors that agree. */
static bool explain(struct ct_draft *draft, struct ct_columns before, struct ct_columns stretch)
{
    const struct ct_grid *grid = draft->grid;
    double rise = rise_of(grid->lengths, before, stretch), usual = ct_grid_quantile(grid->lengths, before, 0.5);
    double work_rise = rise_of(grid->levels[0], before, stretch);
    double *transfers = ct_memory_allocate(grid->column_count, sizeof *transfers);
    for (size_t column = before.first; column < stretch.end; column++)
        transfers[column] = ct_grid_transfer(grid, column);
    double transfer_rise = rise_of(transfers, before, stretch);
    free(transfers);

    if (work_rise > transfer_rise &&
        work_rise >= rise / 2 * MIN(ct_grid_quantile(grid->levels[0], before, 0.5) / usual + 0.1, 1)) {
        ct_draft_explain(draft);
        draft->slowness.lost_ns = (int64_t)work_rise;
        return true;
    }
    draft->finding.cause = CT_CAUSE_NETWORK;
    draft->slowness.lost_ns = (int64_t)transfer_rise;
    draft->slowness.keeps_estimate = true;
    return transfer_rise >= rise / 2;
}

/* A rank that queues for a core inside a call seems to transfer. */
static bool is_crowded(const struct ct_grid *grid, struct ct_columns stretch, double transfer_rise)
{
    const int64_t *bounds = grid->ledger->column_bounds;
    double queued = 0;
    for (uint32_t process = 0; process < grid->process_count; process++) {
        const struct ct_look *looks = grid->ledger->processes[process].looks;
        for (const struct ct_look *look = looks; look != looks + arrlenu(looks); look++)
            queued +=
                look->time > bounds[stretch.first] && look->time <= bounds[stretch.end] ? (double)look->queued_ns : 0;
    }
    return queued / grid->process_count / ct_grid_steps(grid, stretch) >= transfer_rise / 2;
}

static bool makes_more_calls(const struct ct_grid *grid, struct ct_columns before, struct ct_columns stretch)
{
    double calls[2] = {0};
    for (size_t column = before.first; column < stretch.end; column++)
        calls[column >= stretch.first] += ct_grid_calls(grid, column);
    return calls[1] / (double)ct_columns_count(stretch) > LEAST_FACTOR * calls[0] / (double)ct_columns_count(before);
}

static void mend(struct ct_grid *grid, struct ct_columns before, struct ct_columns stretch)
{
    double usual = ct_grid_quantile(grid->lengths, before, 0.5), level = ct_grid_quantile(grid->levels[0], before, 0.5);
    for (size_t column = stretch.first; column < stretch.end; column++) {
        double factor = MIN(level / MAX(grid->levels[0][column], 1), 1);
        grid->lengths[column] = MIN(grid->lengths[column], usual);
        for (uint32_t process = 0; process < grid->process_count; process++)
            ct_grid_work(grid, process)[column] *= factor;
    }
}

/* If most ranks turn slow, the median does too, and the search for stragglers sees nothing. They are stragglers all the
 * same if a good part of their peers work as before. */
static void spare_the_unchanged(struct ct_draft *draft, struct ct_columns before, struct ct_columns stretch)
{
    const struct ct_grid *grid = draft->grid;
    uint32_t *spared = NULL;
    for (uint32_t process = 0; process < grid->process_count; process++) {
        double rise = rise_of(ct_grid_work(grid, process), before, stretch);
        double of_peers = rise_of(grid->levels[grid->groups[process]], before, stretch);
        bool has_peers = grid->groups[process] != 0 || arrlenu(grid->peers) == 1;
        if (has_peers && of_peers > (double)draft->slowness.lost_ns / 2 && rise < of_peers / 8)
            arrput(spared, process);
    }
    draft->slowness.is_of_all_ranks = arrlenu(spared) < LEAST_SPARED * grid->process_count;
    for (size_t i = 0; !draft->slowness.is_of_all_ranks && i < arrlenu(spared); i++) {
        ct_draft_mark(draft, spared[i], (struct ct_columns){before.first, stretch.end}, CT_CELL_IGNORED);
        draft->finding.kind = CT_FINDING_STRAGGLER;
    }
    arrfree(spared);
}

static void judge(struct ct_grid *grid, struct ct_columns before, struct ct_columns stretch)
{
    struct ct_draft draft = ct_draft_open(grid, CT_FINDING_SLOWDOWN);
    for (uint32_t process = 0; process < grid->process_count; process++) {
        ct_draft_mark(&draft, process, before, CT_CELL_MODEL);
        ct_draft_mark(&draft, process, stretch, CT_CELL_SUBJECT);
    }
    double usual = ct_grid_quantile(grid->lengths, before, 0.5), slow = ct_grid_quantile(grid->lengths, stretch, 0.5);
    double gain = ct_grid_sum(grid, grid->lengths, stretch) -
                  ct_grid_sum(grid, grid->lengths, before) / ct_grid_steps(grid, before) * ct_grid_steps(grid, stretch);
    bool is_real = explain(&draft, before, stretch);
    enum ct_slow_cause *cause = &draft.finding.cause;
    if (*cause == CT_CAUSE_NETWORK && is_crowded(grid, stretch, (double)draft.slowness.lost_ns))
        *cause = CT_CAUSE_UNKNOWN;
    if (*cause == CT_CAUSE_NETWORK || *cause == CT_CAUSE_CPU_CONTENTION || *cause == CT_CAUSE_UNKNOWN)
        is_real &= slow >= PASSING_FACTOR * usual && gain >= CT_LONG_DELAY / (*cause == CT_CAUSE_NETWORK ? 2 : 1);
    /* A few quick steps may be luck: an idle moment of the machine, or a solver that needed few passes. */
    if (ct_columns_count(before) < SURE_BEFORE)
        is_real &= !makes_more_calls(grid, before, stretch) && *cause != CT_CAUSE_CPU_CONTENTION &&
                   (*cause != CT_CAUSE_UNKNOWN || draft.explanation.side != 0);
    is_real &= !draft.explanation.is_crowded || gain >= CT_CROWDED_SHARE * grid->steady_ns;
    if (!is_real || gain < CT_LEAST_LOSS) {
        ct_draft_discard(&draft);
        return;
    }
    ct_draft_set_stretch(&draft, stretch);
    draft.slowness.step_ns = (int64_t)(ct_grid_sum(grid, grid->lengths, stretch) / ct_grid_steps(grid, stretch));
    draft.slowness.is_of_all_ranks = true;
    if (draft.explanation.side != 0 && *cause != CT_CAUSE_CPU_CONTENTION)
        spare_the_unchanged(&draft, before, stretch);
    draft.finding.gain_ns = (int64_t)gain;
    ct_draft_publish(&draft);
    mend(grid, before, stretch);
}

void ct_slowdown_find(struct ct_grid *grid)
{
    double *logarithms = ct_memory_allocate(grid->column_count, sizeof *logarithms);
    for (size_t column = grid->steady.first; column < grid->steady.end; column++)
        logarithms[column] = log(grid->lengths[column] + 1);
    struct ct_columns stretch = ct_stretch_raised(grid, logarithms, LEAST_LENGTH);
    free(logarithms);
    if (ct_columns_count(stretch) == 0)
        return;
    stretch = widen(grid, stretch);
    struct ct_columns before = {grid->steady.first, stretch.first};
    if (stands_out(grid, before, stretch))
        judge(grid, before, stretch);
}
