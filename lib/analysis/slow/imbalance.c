/* What is left once stragglers, stalls and slowdowns are mended: waiting that is nobody's fault in particular. In an
 * imbalance the busiest rank of a step has more work than the mean. With serialisation even that rank waits. */
#include <math.h>
#include <sys/param.h>

#include "lib/analysis/slow/draft.h"
#include "lib/analysis/slow/stretch.h"
#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

#define IMBALANCE_SHARE 0.15 /* of the steps' time */
#define SERIAL_SHARE 0.3
#define LEAST_LENGTH 8
#define LONGEST_SLICE (25 * CT_MILLISECOND) /* for which a scheduler commonly keeps a rank off its core */

/* For one group of peers, by column. */
struct spread {
    const uint32_t *peers;
    double *mean, *loss; /* the second is the most work less the mean */
    double *unevenness;  /* the sum of all work beyond the least */
};

static struct spread find_spread(const struct ct_grid *grid, const uint32_t *peers)
{
    struct spread spread = {peers, ct_memory_allocate(grid->column_count, sizeof(double)),
                            ct_memory_allocate(grid->column_count, sizeof(double)),
                            ct_memory_allocate(grid->column_count, sizeof(double))};
    for (size_t column = grid->steady.first; column < grid->steady.end; column++) {
        double sum = 0, most = 0, least = INFINITY;
        for (size_t i = 0; i < arrlenu(peers); i++) {
            double work = ct_grid_work(grid, peers[i])[column];
            sum += work;
            most = MAX(most, work);
            least = MIN(least, work);
        }
        spread.mean[column] = sum / (double)arrlenu(peers);
        /* Evening out these ranks gains nothing once others are the busiest. */
        spread.loss[column] = MAX(most - spread.mean[column] - (ct_grid_most_work(grid, column) - most), 0);
        spread.unevenness[column] = sum - least * (double)arrlenu(peers);
    }
    return spread;
}

/* The sum over some processes; below 0 if there are no samples. */
static double scheduling_ns(const struct ct_grid *grid, const uint32_t *processes, struct ct_columns columns)
{
    double sum = 0, known = 0;
    for (size_t i = 0; i < arrlenu(processes); i++) {
        double ns = ct_cause_scheduling(grid, processes[i], columns);
        sum += MAX(ns, 0);
        known += ns >= 0;
    }
    return known > 0 ? sum / known * (double)arrlenu(processes) : -1;
}

static bool is_steady(const double *values, struct ct_columns columns)
{
    return ct_grid_quantile(values, columns, 0.9) - ct_grid_quantile(values, columns, 0.1) <
           0.25 * ct_grid_quantile(values, columns, 0.5);
}

/* A busy machine also makes now one rank late and now another. All the unevenness that it causes is time in which a
 * rank waits for a core. Without samples, it shows in being short and erratic. */
static bool is_scheduling(const struct ct_draft *draft, const struct spread *spread, struct ct_columns stretch)
{
    const struct ct_grid *grid = draft->grid;
    bool is_short = ct_grid_quantile(spread->loss, stretch, 0.5) < LONGEST_SLICE;
    /* Ranks that share a GPU wait for their turns on it, and then no kernel runs longer. */
    if (draft->explanation.side == CT_SIDE_GPU)
        return is_short && !draft->explanation.is_in_kernels;
    if (draft->explanation.uses_more_cpu || draft->explanation.blocks_elsewhere ||
        ct_cause_has_a_name(draft->finding.cause))
        return false;
    double queued = scheduling_ns(grid, spread->peers, stretch);
    bool is_erratic = is_short && !is_steady(spread->loss, stretch);
    if (queued < 0)
        return is_erratic;
    /* The work of mended stragglers is not that which their samples saw. */
    return ct_grid_sum(grid, spread->unevenness, stretch) < 1.5 * queued ||
           draft->finding.cause == CT_CAUSE_CPU_CONTENTION ||
           (is_erratic && memchr(grid->is_straggler, true, grid->process_count) != NULL);
}

static void mark_cells(struct ct_draft *draft, const struct spread *spread, struct ct_columns stretch)
{
    const struct ct_grid *grid = draft->grid;
    double *excess = ct_memory_allocate(arrlenu(spread->peers), sizeof *excess), most = 0;
    for (size_t i = 0; i < arrlenu(spread->peers); i++) {
        excess[i] =
            ct_grid_sum(grid, ct_grid_work(grid, spread->peers[i]), stretch) - ct_grid_sum(grid, spread->mean, stretch);
        most = MAX(most, excess[i]);
    }
    draft->slowness.moves = most < 0.6 * ct_grid_sum(grid, spread->loss, stretch);
    for (size_t i = 0; i < arrlenu(spread->peers); i++) {
        uint8_t *parts = ct_draft_parts(draft, spread->peers[i]);
        if (grid->is_straggler[spread->peers[i]] && !draft->slowness.moves)
            continue;
        for (size_t column = stretch.first; column < stretch.end; column++) {
            double own =
                draft->slowness.moves ? ct_grid_work(grid, spread->peers[i])[column] - spread->mean[column] : excess[i];
            double limit = draft->slowness.moves ? spread->loss[column] / 2 : most / 10;
            parts[column] = own > limit ? CT_CELL_SUBJECT : own <= 0 ? CT_CELL_MODEL : CT_CELL_IGNORED;
        }
    }
    free(excess);
}

static struct ct_extent make_extent(const struct ct_grid *grid, const uint32_t *peers, struct ct_columns stretch)
{
    uint32_t *processes = NULL;
    struct ct_window *windows = NULL;
    for (size_t i = 0; i < arrlenu(peers); i++)
        arrput(processes, peers[i]);
    const int64_t *bounds = grid->ledger->column_bounds;
    arrput(windows, ((struct ct_window){bounds[stretch.first], bounds[stretch.end]}));
    return (struct ct_extent){processes, windows};
}

/* What they have beyond the others is the gain of another finding. */
static uint32_t *list_stragglers(const struct ct_grid *grid)
{
    uint32_t *processes = NULL;
    for (uint32_t process = 0; process < grid->process_count; process++)
        if (grid->is_straggler[process])
            arrput(processes, process);
    return processes;
}

static void judge_imbalance(struct ct_grid *grid, const struct spread *spread)
{
    struct ct_columns stretch = ct_stretch_with_most(grid, spread->loss, LEAST_LENGTH);
    double loss = ct_grid_sum(grid, spread->loss, stretch), waiting = 0;
    for (size_t column = stretch.first; column < stretch.end; column++)
        waiting += ct_grid_waiting(grid, column) * grid->steps[column];
    /* Ranks that are loosely coupled make up for a slow step with a quick one, and do not wait. */
    double waited = waiting * grid->process_count / (double)arrlenu(spread->peers);
    if (MIN(loss, waited) < MAX(IMBALANCE_SHARE * ct_grid_sum(grid, grid->lengths, stretch), 1.5 * CT_LEAST_LOSS) ||
        loss < IMBALANCE_SHARE / 2 * grid->steady_ns)
        return;

    struct ct_draft draft = ct_draft_open(grid, CT_FINDING_IMBALANCE);
    mark_cells(&draft, spread, stretch);
    ct_draft_explain(&draft);
    /* Workers that all wait for their master are busy by turns, but not waited for. */
    bool is_awaited = ct_draft_caused_ns(&draft) >= loss / 4 || ct_grid_has_guesses(grid, stretch);
    if (!is_awaited || is_scheduling(&draft, spread, stretch) ||
        (draft.explanation.is_crowded && loss < CT_CROWDED_SHARE * grid->steady_ns)) {
        ct_draft_discard(&draft);
        return;
    }
    ct_draft_set_stretch(&draft, stretch);
    draft.slowness.lost_ns = (int64_t)(loss / ct_grid_steps(grid, stretch));
    draft.slowness.change =
        (struct ct_change){CT_CHANGE_EVEN_WORK, .subject = make_extent(grid, spread->peers, stretch)};
    draft.slowness.change.apart = list_stragglers(grid);
    draft.finding.when = draft.slowness.change.subject.windows[0];
    draft.finding.gain_ns = (int64_t)loss;
    ct_draft_publish(&draft);
}

void ct_imbalance_find(struct ct_grid *grid)
{
    for (size_t group = arrlenu(grid->peers) > 1; group < arrlenu(grid->peers); group++) {
        /* Looking at one group takes a look at all ranks, so small groups of a large job are left out. */
        if (arrlenu(grid->peers[group]) * 64 < grid->process_count)
            continue;
        struct spread spread = find_spread(grid, grid->peers[group]);
        judge_imbalance(grid, &spread);
        free(spread.mean);
        free(spread.loss);
        free(spread.unevenness);
    }
}

/* The least that any rank waits, as far as the work of the others can explain it, and has not been mended. */
static double serial_ns(const struct ct_grid *grid, size_t column)
{
    double least = INFINITY, all_work = 0, most_work = ct_grid_most_work(grid, column);
    for (uint32_t process = 0; process < grid->process_count; process++) {
        least = MIN(least, (double)ct_grid_waits(grid, process)[column].waited_ns / grid->steps[column]);
        all_work += ct_grid_work(grid, process)[column];
    }
    return MAX(MIN(MIN(least, all_work - most_work), grid->lengths[column] - most_work), 0);
}

/* Ranks that a busy machine stops inside their calls also keep each other waiting in turn. They show as much transfer.
 */
void ct_serialisation_find(struct ct_grid *grid)
{
    struct ct_columns steady = grid->steady;
    double *serial = ct_memory_allocate(grid->column_count, sizeof *serial), transfer = 0;
    for (size_t column = steady.first; column < steady.end; column++) {
        serial[column] = serial_ns(grid, column);
        transfer += ct_grid_transfer(grid, column) * grid->steps[column];
    }
    double loss = ct_grid_sum(grid, serial, steady), usual = ct_grid_quantile(serial, steady, 0.25);
    free(serial);
    if (loss < MAX(SERIAL_SHARE * grid->steady_ns, MAX(2 * CT_LEAST_LOSS, 1.5 * transfer)) ||
        usual < SERIAL_SHARE * 0.8 * ct_grid_quantile(grid->lengths, steady, 0.25) ||
        loss < scheduling_ns(grid, grid->peers[0], steady))
        return;

    struct ct_draft draft = ct_draft_open(grid, CT_FINDING_SERIALISATION);
    for (uint32_t process = 0; process < grid->process_count; process++)
        ct_draft_mark(&draft, process, steady, CT_CELL_SUBJECT);
    ct_draft_explain(&draft);
    ct_draft_set_stretch(&draft, steady);
    draft.slowness.is_of_all_ranks = true;
    draft.slowness.lost_ns = (int64_t)(loss / ct_grid_steps(grid, steady));
    draft.slowness.change =
        (struct ct_change){CT_CHANGE_NO_WAITING, .subject = make_extent(grid, grid->peers[0], steady)};
    draft.finding.gain_ns = (int64_t)loss;
    ct_draft_publish(&draft);
}
