/* A stall is a step that takes far longer than those around it. Stalls of the same ranks are one finding, and so are
 * those with the same cause, such as garbage collections that strike now one rank and now another. */
#include <sys/param.h>

#include "lib/analysis/slow/draft.h"
#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

#define REACH 6 /* steps on either side that tell what is usual */
#define LEAST_EXCESS (20 * CT_MILLISECOND)
#define LEAST_SHARE 0.25 /* of the usual step; less than all of it only for a cause that has a name */
#define TIMES_NOISE 6
#define LEAST_RUN_SHARE 0.02
#define MOST_GROUPS 24
#define ALIKE 1.5 /* the factor between two stalls */

struct stall {
    size_t column;
    double usual, excess; /* the length of one step, and what all steps of the column take beyond that */
    double least_rise;    /* in the work of a rank that has a part in it */
    uint64_t ranks;       /* a hash of those that work longer; 0 if none do */
    uint32_t rank_count;
    bool has_more_calls;
    enum ct_slow_cause cause;
    size_t group; /* the index of its first stall, or SIZE_MAX */
};

struct search {
    struct ct_grid *grid;
    struct stall *stalls;
    bool *is_stalled; /* by column */
    double noise;
};

static struct ct_columns around(const struct ct_grid *grid, size_t column)
{
    return (struct ct_columns){MAX(column, grid->steady.first + REACH) - REACH,
                               MIN(column + REACH + 1, grid->steady.end)};
}

/* The greater of the medians before and after, so that a change of level is no stall. */
static double usual_value(const struct ct_grid *grid, const double *values, size_t column)
{
    struct ct_columns near = around(grid, column);
    struct ct_columns sides[] = {{near.first, column}, {column + 1, near.end}};
    double usual = ct_grid_quantile(values, near, 0.5);
    for (size_t i = 0; i < 2; i++)
        usual = ct_columns_count(sides[i]) == REACH ? MAX(usual, ct_grid_quantile(values, sides[i], 0.5)) : usual;
    return usual;
}

static double rise_of(const struct ct_grid *grid, uint32_t process, size_t column)
{
    const double *work = ct_grid_work(grid, process);
    return (work[column] - usual_value(grid, work, column)) * grid->steps[column];
}

/* Some rank's work must explain half of the stall. If a step grows by 200 ms, and the ranks' work by 110, 95, 95 and
 * 95, the first is no more to blame than the others. */
static double find_least_rise(const struct ct_grid *grid, const struct stall *stall)
{
    double most = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        most = MAX(most, rise_of(grid, process, stall->column));
    return (most >= stall->excess / 2 ? MIN(most, stall->excess) : stall->excess) / 2;
}

static bool works_longer(const struct ct_grid *grid, const struct stall *stall, uint32_t process)
{
    return rise_of(grid, process, stall->column) >= stall->least_rise;
}

/* Among very uneven steps, the first is not set apart as warm-up. It is still no stall. */
static bool is_first_step(const struct ct_grid *grid, size_t column)
{
    return column == grid->steady.first && grid->analysis->steps.rows[0].step == 0 &&
           grid->analysis->steps.warm_up_rows == 0;
}

static void list_stalls(struct search *search)
{
    const struct ct_grid *grid = search->grid;
    double *calls = ct_memory_allocate(grid->column_count, sizeof *calls);
    for (size_t column = grid->steady.first; column < grid->steady.end; column++)
        calls[column] = ct_grid_calls(grid, column);
    for (size_t column = grid->steady.first; column < grid->steady.end; column++) {
        double usual = usual_value(grid, grid->lengths, column), more = grid->lengths[column] - usual;
        struct stall stall = {column, usual, more * grid->steps[column], .group = SIZE_MAX};
        if (more < MAX(LEAST_SHARE * usual, TIMES_NOISE * search->noise) || stall.excess < LEAST_EXCESS ||
            is_first_step(grid, column))
            continue;
        stall.least_rise = find_least_rise(grid, &stall);
        for (uint32_t process = 0; process < grid->process_count; process++) {
            if (works_longer(grid, &stall, process)) {
                stall.ranks = (stall.ranks + process + 1) * 0x9e3779b97f4a7c15U;
                stall.rank_count++;
            }
        }
        stall.has_more_calls = (calls[column] - usual_value(grid, calls, column)) * grid->steps[column] > 0.5;
        search->is_stalled[column] = true;
        arrput(search->stalls, stall);
    }
    free(calls);
}

static bool is_of_all(const struct ct_grid *grid, const struct stall *stall)
{
    return stall->rank_count == 0 || (grid->process_count > 1 && stall->rank_count > 0.9 * grid->process_count);
}

/* An evaluation falls unevenly on the ranks now and then. It is that of all ranks if another one is, and as long. */
static void share_out_evaluations(struct search *search)
{
    struct stall *end = search->stalls + arrlenu(search->stalls);
    for (const struct stall *joint = search->stalls; joint != end; joint++) {
        if (!joint->has_more_calls || joint->rank_count == 0 || !is_of_all(search->grid, joint))
            continue;
        for (struct stall *stall = search->stalls; stall != end; stall++) {
            if (stall->has_more_calls && !is_of_all(search->grid, stall) && stall->excess < ALIKE * joint->excess &&
                joint->excess < ALIKE * stall->excess) {
                stall->ranks = joint->ranks;
                stall->rank_count = joint->rank_count;
            }
        }
    }
}

static double joint_file_ns(const struct ct_grid *grid, size_t column)
{
    double ns = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        ns += (double)grid->ledger->cells[process * grid->column_count + column].ns[CT_ACCOUNT_JOINT_FILE];
    return ns / grid->process_count;
}

static void mark_stall(const struct search *search, const struct stall *stall, struct ct_draft *draft)
{
    const struct ct_grid *grid = search->grid;
    struct ct_columns near = around(grid, stall->column);
    for (uint32_t process = 0; process < grid->process_count; process++) {
        if (!is_of_all(grid, stall) && !works_longer(grid, stall, process))
            continue;
        uint8_t *parts = ct_draft_parts(draft, process);
        for (size_t column = near.first; column < near.end; column++)
            parts[column] = search->is_stalled[column] ? parts[column] : CT_CELL_MODEL;
        parts[stall->column] = CT_CELL_SUBJECT;
    }
}

static struct ct_draft draft_group(const struct search *search, size_t group)
{
    struct ct_grid *grid = search->grid;
    struct ct_draft draft = ct_draft_open(grid, CT_FINDING_STALL);
    struct ct_slowness *slowness = &draft.slowness;
    const struct stall *first = &search->stalls[group];
    double excess = 0, usual = 0, file = 0;
    slowness->is_of_all_ranks = true;
    for (const struct stall *stall = first; stall != search->stalls + arrlenu(search->stalls); stall++) {
        if (stall->group != group)
            continue;
        mark_stall(search, stall, &draft);
        if (slowness->steps < CT_STALLS_NAMED)
            slowness->stalled[slowness->steps] =
                ct_steps_row_at(&grid->analysis->steps, grid->ledger->column_bounds[stall->column])->step;
        slowness->steps++;
        slowness->is_of_all_ranks &= is_of_all(grid, stall);
        slowness->moves |= stall->ranks != first->ranks;
        excess += stall->excess;
        usual += stall->usual;
        file += joint_file_ns(grid, stall->column);
    }
    slowness->moves &= !slowness->is_of_all_ranks;
    slowness->lost_ns = (int64_t)(excess / (double)slowness->steps);
    slowness->usual_ns = (int64_t)(usual / (double)slowness->steps);
    slowness->step_ns = slowness->usual_ns + slowness->lost_ns;
    draft.finding.gain_ns = (int64_t)excess;
    if (first->rank_count > 0) {
        ct_draft_explain(&draft);
    } else {
        /* All ranks were inside their calls. That may be the network, or one rank that was stopped in a call. */
        draft.finding.cause = file >= excess / 2 ? CT_CAUSE_FILE_IO : CT_CAUSE_UNKNOWN;
        draft.explanation.may_be_scheduling = draft.finding.cause == CT_CAUSE_UNKNOWN;
        slowness->keeps_estimate = true;
    }
    return draft;
}

/* All ranks busy with calls that other steps lack, again and again: an evaluation, or a solver that needs longer. */
static bool is_planned(const struct search *search, size_t group, const struct ct_draft *draft)
{
    size_t with_more_calls = 0;
    for (size_t i = group; i < arrlenu(search->stalls); i++)
        with_more_calls += search->stalls[i].group == group && search->stalls[i].has_more_calls;
    const struct ct_slowness *slowness = &draft->slowness;
    uint32_t busy = search->stalls[group].rank_count, all = search->grid->process_count;
    bool is_joint = slowness->is_of_all_ranks || all == 1 || (busy > 1 && 2 * busy >= all);
    return is_joint && slowness->steps > 1 &&
           (2 * with_more_calls > slowness->steps || slowness->lost_ns < 2 * slowness->usual_ns);
}

static bool is_quiet(const struct ct_grid *grid)
{
    return ct_grid_quantile(grid->lengths, grid->steady, 0.1) >
               0.6 * ct_grid_quantile(grid->lengths, grid->steady, 0.5) &&
           ct_grid_quantile(grid->levels[0], grid->steady, 0.8) <
               2 * ct_grid_quantile(grid->levels[0], grid->steady, 0.2) + CT_MILLISECOND;
}

static bool stands_out(const struct search *search, size_t group, const struct ct_draft *draft)
{
    const struct ct_slowness *slowness = &draft->slowness;
    const struct ct_explanation *explanation = &draft->explanation;
    enum ct_slow_cause cause = draft->finding.cause;
    double total = (double)draft->finding.gain_ns, each = (double)slowness->lost_ns, usual = (double)slowness->usual_ns;
    if (total < MAX(CT_LEAST_LOSS, MIN(LEAST_RUN_SHARE * search->grid->steady_ns, 10 * CT_LONG_DELAY)))
        return false;
    /* A loader takes a moment to start its workers at each epoch. */
    if (cause == CT_CAUSE_DATA_LOADING && slowness->is_of_all_ranks)
        return total >= CT_LONG_DELAY;
    if (ct_cause_has_a_name(cause))
        return true;
    if (each < usual || is_planned(search, group, draft) ||
        (!slowness->is_of_all_ranks && search->grid->process_count > 1 && ct_draft_caused_ns(draft) < total / 4))
        return false;
    if (each >= CT_LONG_DELAY)
        return true;
    if (cause == CT_CAUSE_CPU_CONTENTION || explanation->may_be_scheduling ||
        (explanation->is_crowded && each < CT_LONG_DELAY / 3))
        return false;
    if (cause != CT_CAUSE_UNKNOWN)
        return total >= 1.5 * CT_LEAST_LOSS;
    /* Nothing tells whether the machine was busy, but for how much the other steps and their work vary. */
    return each >= CT_LEAST_LOSS && is_quiet(search->grid) && total >= 2.5 * CT_LEAST_LOSS;
}

/* The groups that cost the most are made first, since there may be too many. */
static void group_by_ranks(struct search *search)
{
    struct stall *stalls = search->stalls;
    for (unsigned round = 0; round < MOST_GROUPS; round++) {
        const struct stall *most = NULL;
        for (size_t i = 0; i < arrlenu(stalls); i++)
            most = stalls[i].group == SIZE_MAX && (most == NULL || stalls[i].excess > most->excess) ? &stalls[i] : most;
        if (most == NULL)
            return;
        /* A rank's small hiccups would blur when its great stalls are, and why. */
        size_t group = SIZE_MAX;
        for (size_t i = 0; i < arrlenu(stalls); i++) {
            if (stalls[i].group == SIZE_MAX && stalls[i].ranks == most->ranks && stalls[i].excess >= most->excess / 3)
                stalls[i].group = group = MIN(group, i);
        }
        struct ct_draft draft = draft_group(search, group);
        stalls[group].cause = draft.finding.cause;
        ct_draft_discard(&draft);
    }
}

static void join_by_cause(struct search *search)
{
    struct stall *stalls = search->stalls;
    size_t firsts[CT_CAUSE_COUNT];
    memset(firsts, 0xff, sizeof firsts);
    for (size_t i = 0; i < arrlenu(stalls); i++) {
        if (stalls[i].group == SIZE_MAX || !ct_cause_has_a_name(stalls[stalls[i].group].cause) ||
            stalls[i].rank_count == 0)
            continue;
        size_t *first = &firsts[stalls[stalls[i].group].cause];
        stalls[i].group = *first = MIN(*first, i);
    }
}

/* Lateness that strikes often and anywhere is an imbalance. */
static bool are_everywhere(const struct search *search)
{
    size_t count = arrlenu(search->stalls), most_alike = 0, single = 0;
    for (size_t i = 0; i < count; i++) {
        size_t alike = 0;
        for (size_t j = 0; j < count; j++)
            alike += search->stalls[j].ranks == search->stalls[i].ranks;
        most_alike = MAX(most_alike, alike);
        single += !is_of_all(search->grid, &search->stalls[i]);
    }
    return single >= 8 && (double)single > 0.15 * (double)ct_columns_count(search->grid->steady) &&
           (double)most_alike < 0.7 * (double)count;
}

static void mend(struct ct_grid *grid, const struct stall *stall)
{
    grid->lengths[stall->column] = stall->usual;
    for (uint32_t process = 0; process < grid->process_count; process++) {
        double *work = ct_grid_work(grid, process);
        work[stall->column] = MIN(work[stall->column], usual_value(grid, work, stall->column));
    }
}

void ct_stalls_find(struct ct_grid *grid)
{
    struct search search = {grid, .is_stalled = ct_memory_allocate(grid->column_count, sizeof(bool)),
                            .noise = ct_noise(grid->lengths + grid->steady.first, ct_columns_count(grid->steady))};
    list_stalls(&search);
    share_out_evaluations(&search);
    bool is_imbalance = are_everywhere(&search);
    double usual_excess = 0;
    for (size_t i = 0; is_imbalance && i < arrlenu(search.stalls); i++)
        usual_excess += search.stalls[i].excess / (double)arrlenu(search.stalls);
    for (size_t i = arrlenu(search.stalls); i-- > 0;)
        if (search.stalls[i].excess < 3 * usual_excess)
            arrdel(search.stalls, i);

    group_by_ranks(&search);
    join_by_cause(&search);
    for (size_t i = 0; i < arrlenu(search.stalls); i++) {
        if (search.stalls[i].group != i)
            continue;
        struct ct_draft draft = draft_group(&search, i);
        (stands_out(&search, i, &draft) ? ct_draft_publish : ct_draft_discard)(&draft);
    }
    for (size_t i = 0; i < arrlenu(search.stalls); i++)
        mend(grid, &search.stalls[i]);
    arrfree(search.stalls);
    free(search.is_stalled);
}
