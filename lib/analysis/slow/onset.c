#include "lib/analysis/slow/onset.h"

#include <sys/param.h>

#include "lib/base/memory.h"

#define LEAST_SHARE 0.1 /* of a usual step */
#define LEAST_BEFORE 5  /* columns */
#define TIMES_NOISE 2
#define LEAST_NS (3000 * CT_MILLISECOND) /* shorter steps soon are many, and need no rule of their own */

/* Two steps are alike if their lateness differs by less than this factor. The open one is still growing. */
#define ALIKE 2.5
#define OPEN_ALIKE 8

/* By how much the latest rank is late, in all but a tenth of these columns. */
static double find_noise(const struct ct_grid *grid, struct ct_columns columns)
{
    double *most = ct_memory_allocate(grid->column_count, sizeof *most);
    for (uint32_t process = 0; process < grid->process_count; process++) {
        const double *work = ct_grid_work(grid, process), *level = grid->levels[grid->groups[process]];
        for (size_t column = columns.first; column < columns.end; column++)
            most[column] = MAX(most[column], work[column] - level[column]);
    }
    double noise = ct_grid_quantile(most, columns, 0.9);
    free(most);
    return noise;
}

/* Journals end at different moments, so the rank's peers must be seen to have stopped working. */
static double find_open_excess(const struct ct_grid *grid, uint32_t process, const double *excess)
{
    const uint32_t *peers = grid->peers[grid->groups[process]];
    size_t column = grid->steady.end, waiting = 0;
    for (size_t i = 0; i < arrlenu(peers); i++) {
        const int64_t *ns = grid->ledger->cells[peers[i] * grid->column_count + column].ns;
        int64_t held = ns[CT_ACCOUNT_HELD] + ns[CT_ACCOUNT_STANDSTILL];
        waiting += (double)held >= excess[column] / 2;
    }
    return 2 * waiting >= arrlenu(peers) ? excess[column] : 0;
}

struct ct_columns ct_onset_find(const struct ct_grid *grid, uint32_t process, const double *excess)
{
    struct ct_columns steady = grid->steady, late = {steady.end - 1, steady.end};
    double newest = excess[late.first], least = newest;
    if (grid->analysis->scope.info->processes[process].state != CT_PROCESS_RUNNING ||
        grid->analysis->scope.window.end != INT64_MAX || newest < LEAST_SHARE * (grid->lengths[late.first] - newest))
        return (struct ct_columns){0};
    while (late.first > steady.first && excess[late.first - 1] > newest / ALIKE &&
           excess[late.first - 1] < newest * ALIKE) {
        late.first--;
        least = MIN(least, excess[late.first]);
    }

    struct ct_columns before = {steady.first, late.first};
    const int64_t *bounds = grid->ledger->column_bounds;
    if (ct_columns_count(before) < LEAST_BEFORE || (double)(bounds[steady.end + 1] - bounds[late.first]) < LEAST_NS)
        return (struct ct_columns){0};
    if (ct_columns_count(late) == 1) {
        double open = find_open_excess(grid, process, excess);
        if (open < newest / OPEN_ALIKE || open > newest * ALIKE)
            return (struct ct_columns){0};
        least = open;
    }
    double floor =
        MAX(LEAST_SHARE * ct_grid_quantile(grid->lengths, before, 0.5), TIMES_NOISE * find_noise(grid, before));
    return least > floor ? late : (struct ct_columns){0};
}
