/* Stragglers by who was waited for. This serves where there are no steps to compare: before and after the main loop,
 * and in jobs that have none. It also finds a rank that holds others up without having more work, as with a lock.
 *
 * A busy machine makes every rank late by turns, or one rank once; and it stops ranks inside their calls as readily as
 * outside. A straggler is late far more than the typical rank, and by its own doing: again and again, or for a long
 * time that a slow start does not explain. */
#include <sys/param.h>

#include "lib/analysis/slow/draft.h"
#include "lib/analysis/slow/stretch.h"
#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

#define LEAST_SHARE 0.02
#define LEAST_REPEATED_SHARE 0.1 /* small delays add up for some rank or other, above all during set-up */
#define TIMES_TYPICAL 5
#define LEAST_SPREAD 4
#define START_UP_JITTER 0.25 /* of the work that all ranks do then, such as importing a framework */

/* A GPU's libraries load as they are first used, which may take this long. */
#define LONGEST_JITTER (4 * CT_LONG_DELAY)

/* By process, over the columns. */
struct sums {
    double *delay, *held, *work;
    double most_held;
};

static struct sums add_up(const struct ct_grid *grid, struct ct_columns columns)
{
    size_t count = grid->process_count;
    struct sums sums = {ct_memory_allocate(count, sizeof(double)), ct_memory_allocate(count, sizeof(double)),
                        .work = ct_memory_allocate(count, sizeof(double))};
    for (uint32_t process = 0; process < count; process++) {
        const struct ct_rank_row *row = &grid->analysis->ranks.rows[process];
        for (size_t column = columns.first; column < columns.end; column++) {
            const int64_t *ns = grid->ledger->cells[process * grid->column_count + column].ns;
            sums.delay[process] += (double)ct_grid_waits(grid, process)[column].caused_ns;
            sums.held[process] += (double)(ns[CT_ACCOUNT_HELD] + ns[CT_ACCOUNT_GPU_BUSY] - ns[CT_ACCOUNT_GPU_COMPUTE]);
            sums.work[process] += (double)ct_ledger_spending(grid->ledger, process, column).work_ns;
        }
        /* The ledger adds up the waits of all ranks, however many waited at once. */
        sums.delay[process] *= (double)row->delay_ns / MAX((double)row->caused_ns, 1);
        sums.most_held = MAX(sums.most_held, sums.held[process]);
    }
    return sums;
}

static bool is_late(const struct ct_grid *grid, const struct sums *sums, struct ct_columns columns, uint32_t process)
{
    const struct ct_ranks *ranks = &grid->analysis->ranks;
    bool has_steps = grid->analysis->steps.rows != NULL, is_in_steps = has_steps && columns.first == grid->steady.first;
    int64_t least_set_up = INT64_MAX;
    for (size_t i = 0; i < grid->process_count; i++)
        least_set_up = MIN(least_set_up, ranks->rows[i].own.set_up_ns);
    double delay = sums->delay[process], span = (double)ranks->communicating.end - (double)ranks->communicating.begin;
    double slow_start = is_in_steps || columns.first == grid->steady.end
                            ? 0
                            : (double)(ranks->rows[process].own.set_up_ns - least_set_up);
    bool is_repeated = (!has_steps || is_in_steps) && ct_ranks_delay_spread(ranks, process) >= LEAST_SPREAD;
    double least = is_in_steps   ? LEAST_REPEATED_SHARE * grid->steady_ns
                   : is_repeated ? LEAST_REPEATED_SHARE * span
                                 : LEAST_SHARE * span;
    return delay >= MAX(CT_LEAST_LOSS, least) && (is_repeated || delay - slow_start >= CT_LONG_DELAY) &&
           sums->most_held - sums->held[process] >= delay / 2;
}

static void set_steps(struct ct_draft *draft, uint32_t chief)
{
    const struct ct_grid *grid = draft->grid;
    double *caused = ct_memory_allocate(grid->column_count, sizeof *caused);
    for (size_t column = 0; column < grid->column_count; column++)
        caused[column] = (double)ct_grid_waits(grid, chief)[column].caused_ns / grid->steps[column];
    struct ct_columns stretch = ct_stretch_with_most(grid, caused, 1);
    free(caused);
    ct_draft_set_stretch(draft, stretch);
    draft->slowness.lost_ns /= (int64_t)draft->slowness.steps;
    const int64_t *bounds = grid->ledger->column_bounds;
    draft->finding.when = (struct ct_window){bounds[stretch.first], bounds[stretch.end]};
}

/* A job that died before its third step has little else. */
static bool is_start_up(const struct ct_grid *grid, struct ct_columns columns, uint32_t process)
{
    return columns.first == CT_COLUMN_BEFORE &&
           (columns.end == CT_COLUMN_WARM_UP ||
            grid->analysis->scope.info->processes[process].state != CT_PROCESS_EXITED);
}

static void judge(struct ct_grid *grid, const struct sums *sums, struct ct_columns columns, uint32_t chief)
{
    const uint32_t *peers = grid->peers[grid->groups[chief]];
    double *values = NULL;
    for (size_t i = 0; i < arrlenu(peers); i++)
        arrput(values, sums->work[peers[i]]);
    double level = ct_median(values, arrlenu(values)), excess = sums->work[chief] - level, next = level;
    for (size_t i = 0; i < arrlenu(peers); i++)
        values[i] = sums->delay[peers[i]];
    double typical_delay = ct_median(values, arrlenu(values));
    arrfree(values);
    bool has_gpu = grid->analysis->scope.info->processes[chief].has_gpu_times;
    double jitter = has_gpu ? LONGEST_JITTER : MIN(START_UP_JITTER * level, LONGEST_JITTER);
    if (sums->delay[chief] < TIMES_TYPICAL * typical_delay ||
        (is_start_up(grid, columns, chief) && sums->delay[chief] < jitter))
        return;

    struct ct_draft draft = ct_draft_open(grid, CT_FINDING_STRAGGLER);
    bool has_more_work = excess >= sums->delay[chief] / 2;
    for (size_t i = 0; i < arrlenu(peers); i++) {
        double work = sums->work[peers[i]];
        /* One that is as late is hardly waited for, if the chief is always a little later. */
        bool is_fellow = peers[i] == chief || (has_more_work && work - level >= excess / 2 &&
                                               sums->most_held - sums->held[peers[i]] >= sums->delay[chief] / 2);
        ct_draft_mark(&draft, peers[i], columns, is_fellow ? CT_CELL_SUBJECT : CT_CELL_MODEL);
        next = is_fellow ? next : MAX(next, work);
    }
    if (has_more_work)
        ct_draft_explain(&draft);
    bool is_scheduling = draft.finding.cause == CT_CAUSE_CPU_CONTENTION || draft.explanation.may_be_scheduling ||
                         draft.explanation.is_crowded;
    /* Ranks that share a GPU take their turns in a fixed order, so that the same one is always a little late. */
    is_scheduling |= has_gpu && draft.explanation.side != CT_SIDE_HOST && columns.first == grid->steady.first;
    if (is_scheduling && sums->delay[chief] < MAX(CT_LONG_DELAY, 0.25 * grid->steady_ns)) {
        ct_draft_discard(&draft);
        return;
    }
    double subject_delay = 0;
    for (size_t i = 0; i < arrlenu(peers); i++)
        subject_delay += ct_draft_parts(&draft, peers[i])[columns.first] == CT_CELL_SUBJECT ? sums->delay[peers[i]] : 0;
    draft.slowness.lost_ns = (int64_t)(has_more_work ? MIN(subject_delay, excess) : sums->delay[chief]);
    draft.finding.gain_ns =
        has_more_work ? MIN(draft.slowness.lost_ns, (int64_t)(sums->work[chief] - next)) : draft.slowness.lost_ns;
    /* Work that the others do not have at all has no model to be brought down to. */
    draft.slowness.keeps_estimate = true;
    if (grid->analysis->steps.rows != NULL && columns.first == grid->steady.first)
        set_steps(&draft, chief);
    ct_draft_publish(&draft);
}

void ct_latecomers_find(struct ct_grid *grid, struct ct_columns columns)
{
    struct sums sums = add_up(grid, columns);
    uint32_t chief = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        chief = sums.delay[process] > sums.delay[chief] ? process : chief;
    if (is_late(grid, &sums, columns, chief))
        judge(grid, &sums, columns, chief);
    free(sums.delay);
    free(sums.held);
    free(sums.work);
}
