#include "lib/analysis/slow/grid.h"

#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

/* A column says nothing if more of some rank's time in it was not recorded, or was commtrace's doing. */
#define MOST_UNSEEN 0.1

#define MASTER_SHARE 0.25 /* of the median rank's work */

static bool is_seen(const struct ct_grid *grid, size_t column)
{
    const struct ct_ledger *ledger = grid->ledger;
    double limit = MOST_UNSEEN * (double)(ledger->column_bounds[column + 1] - ledger->column_bounds[column]);
    for (uint32_t process = 0; process < grid->process_count; process++)
        if ((double)ledger->cells[process * grid->column_count + column].ns[CT_ACCOUNT_UNSEEN] > limit)
            return false;
    return true;
}

static void guess_untimed_work(struct ct_grid *grid, size_t column, size_t source)
{
    double *timed = NULL;
    for (uint32_t process = 0; process < grid->process_count; process++) {
        const int64_t *counts = grid->ledger->cells[process * grid->column_count + source].ns;
        grid->is_guessed[process * grid->column_count + column] = counts[CT_ACCOUNT_UNTIMED] > counts[CT_ACCOUNT_CALLS];
        if (counts[CT_ACCOUNT_UNTIMED] <= counts[CT_ACCOUNT_CALLS])
            arrput(timed, ct_grid_work(grid, process)[column]);
    }
    double level = arrlenu(timed) < grid->process_count ? ct_quantile_in_place(timed, arrlenu(timed), 0.5) : 0;
    for (uint32_t process = 0; process < grid->process_count; process++) {
        bool *is_guessed = &grid->is_guessed[process * grid->column_count + column];
        *is_guessed &= timed != NULL;
        if (*is_guessed)
            ct_grid_work(grid, process)[column] = level;
    }
    arrfree(timed);
}

static void fill_column(struct ct_grid *grid, size_t column, size_t source)
{
    const struct ct_ledger *ledger = grid->ledger;
    double steps = MAX((double)ledger->column_steps[source], 1);
    grid->steps[column] = MAX((double)ledger->column_steps[column], 1);
    grid->lengths[column] = grid->measured_lengths[column] =
        (double)(ledger->column_bounds[source + 1] - ledger->column_bounds[source]) / steps;
    for (uint32_t process = 0; process < grid->process_count; process++)
        ct_grid_work(grid, process)[column] = (double)ct_ledger_spending(ledger, process, source).work_ns / steps;
    guess_untimed_work(grid, column, source);
}

/* A steady column that says nothing is made to look like the last one that does, or else the first. */
static void fill_columns(struct ct_grid *grid)
{
    size_t seen = grid->steady.first;
    while (seen < grid->steady.end && !is_seen(grid, seen))
        seen++;
    for (size_t column = 0; column < grid->column_count; column++) {
        bool is_steady = column >= grid->steady.first && column < grid->steady.end;
        seen = is_steady && is_seen(grid, column) ? column : seen;
        fill_column(grid, column, is_steady && seen < grid->steady.end ? seen : column);
    }
    grid->steady_ns = ct_grid_sum(grid, grid->lengths, grid->steady);
}

/* A master that hands out and gathers by collectives makes the same calls as its workers. It is their root, and has
 * hardly any work. Returns whether each process is one. */
static bool *find_masters(const struct ct_grid *grid)
{
    bool *is_master = ct_memory_allocate(grid->process_count, sizeof *is_master);
    double *works = ct_memory_allocate(grid->process_count, sizeof *works);
    for (uint32_t process = 0; process < grid->process_count; process++)
        works[process] = ct_grid_quantile(ct_grid_work(grid, process), grid->steady, 0.5);
    double most = MASTER_SHARE * ct_median(works, grid->process_count);
    for (uint32_t process = 0; process < grid->process_count; process++)
        is_master[process] = grid->analysis->roles.is_root[process] && works[process] < most;
    free(works);
    return is_master;
}

/* Group 0 has all ranks. It serves those that have no peers. */
static void find_peers(struct ct_grid *grid)
{
    const uint32_t *lowest = grid->analysis->roles.groups;
    bool *is_master = find_masters(grid);
    struct {
        uint32_t size, group;
    } *alike = ct_memory_allocate(grid->process_count, sizeof *alike);
    for (uint32_t process = 0; process < grid->process_count; process++)
        alike[lowest[process]].size += !is_master[process];
    arrput(grid->peers, NULL);
    for (uint32_t process = 0; process < grid->process_count; process++) {
        uint32_t size = alike[lowest[process]].size, *group = &alike[lowest[process]].group;
        arrput(grid->peers[0], process);
        if (is_master[process] || size == 1 || size == grid->process_count)
            continue;
        if (*group == 0) {
            *group = (uint32_t)arrlenu(grid->peers);
            arrput(grid->peers, NULL);
        }
        grid->groups[process] = *group;
        arrput(grid->peers[*group], process);
    }
    free(alike);
    free(is_master);
}

static void find_levels(struct ct_grid *grid)
{
    double *values = ct_memory_allocate(grid->process_count, sizeof *values);
    for (size_t group = 0; group < arrlenu(grid->peers); group++) {
        const uint32_t *peers = grid->peers[group];
        arrput(grid->levels, ct_memory_allocate(grid->column_count, sizeof(double)));
        for (size_t column = 0; column < grid->column_count; column++) {
            for (size_t i = 0; i < arrlenu(peers); i++)
                values[i] = ct_grid_work(grid, peers[i])[column];
            grid->levels[group][column] = ct_quantile_in_place(values, arrlenu(peers), 0.5);
        }
    }
    free(values);
}

void ct_grid_open(struct ct_analysis *analysis, struct ct_grid *grid)
{
    size_t processes = analysis->scope.info->process_count, columns = analysis->ledger.column_count;
    *grid = (struct ct_grid){analysis,
                             &analysis->ledger,
                             (uint32_t)processes,
                             columns,
                             .steady = {CT_FIRST_STEADY_COLUMN, columns - 1},
                             .steps = ct_memory_allocate(columns, sizeof(double)),
                             .lengths = ct_memory_allocate(columns, sizeof(double)),
                             .measured_lengths = ct_memory_allocate(columns, sizeof(double)),
                             .work = ct_memory_allocate(processes * columns, sizeof(double)),
                             .groups = ct_memory_allocate(processes, sizeof(uint32_t)),
                             .is_guessed = ct_memory_allocate(processes * columns, sizeof(bool)),
                             .is_straggler = ct_memory_allocate(processes, sizeof(bool))};
    fill_columns(grid);
    find_peers(grid);
    find_levels(grid);
}

void ct_grid_close(struct ct_grid *grid)
{
    for (size_t group = 0; group < arrlenu(grid->peers); group++) {
        arrfree(grid->peers[group]);
        free(grid->levels[group]);
    }
    arrfree(grid->peers);
    arrfree(grid->levels);
    free(grid->steps);
    free(grid->lengths);
    free(grid->measured_lengths);
    free(grid->work);
    free(grid->groups);
    free(grid->is_guessed);
    free(grid->is_straggler);
}

double ct_grid_sum(const struct ct_grid *grid, const double *values, struct ct_columns columns)
{
    double sum = 0;
    for (size_t column = columns.first; column < columns.end; column++)
        sum += values[column] * grid->steps[column];
    return sum;
}

double ct_grid_quantile(const double *values, struct ct_columns columns, double share)
{
    return ct_quantile(values + columns.first, ct_columns_count(columns), share);
}

double ct_grid_steps(const struct ct_grid *grid, struct ct_columns columns)
{
    double steps = 0;
    for (size_t column = columns.first; column < columns.end; column++)
        steps += grid->steps[column];
    return steps;
}

bool ct_grid_has_guesses(const struct ct_grid *grid, struct ct_columns columns)
{
    size_t guesses = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        for (size_t column = columns.first; column < columns.end; column++)
            guesses += grid->is_guessed[process * grid->column_count + column];
    return 2 * guesses > ct_columns_count(columns);
}

double ct_grid_most_work(const struct ct_grid *grid, size_t column)
{
    double most = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        most = MAX(most, ct_grid_work(grid, process)[column]);
    return most;
}

double ct_grid_waiting(const struct ct_grid *grid, size_t column)
{
    double sum = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        sum += (double)ct_grid_waits(grid, process)[column].waited_ns +
               (double)grid->ledger->cells[process * grid->column_count + column].ns[CT_ACCOUNT_STANDSTILL];
    return sum / grid->process_count / grid->steps[column];
}

double ct_grid_transfer(const struct ct_grid *grid, size_t column)
{
    double work = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        work += (double)ct_ledger_spending(grid->ledger, process, column).work_ns;
    work /= grid->process_count * grid->steps[column];
    return MAX(grid->measured_lengths[column] - work - ct_grid_waiting(grid, column), 0);
}

double ct_grid_calls(const struct ct_grid *grid, size_t column)
{
    double sum = 0;
    for (uint32_t process = 0; process < grid->process_count; process++)
        sum += (double)grid->ledger->cells[process * grid->column_count + column].ns[CT_ACCOUNT_CALLS];
    return sum / grid->process_count / grid->steps[column];
}
