/* Runs the searches, and then has the replay put its gains in the place of their estimates. */
#include "lib/analysis/slow/slowness.h"

#include <sys/param.h>

#include "lib/analysis/slow/draft.h"

#define LEAST_STEADY_COLUMNS 4

static void search(struct ct_grid *grid)
{
    struct ct_analysis *analysis = grid->analysis;
    if (analysis->steps.rows == NULL || analysis->selector.selection.range != NULL) {
        ct_latecomers_find(grid, (struct ct_columns){0, grid->column_count});
        return;
    }
    if (ct_columns_count(grid->steady) >= LEAST_STEADY_COLUMNS) {
        ct_stragglers_find(grid);
        ct_stalls_find(grid);
        ct_slowdown_find(grid);
        ct_imbalance_find(grid);
        ct_serialisation_find(grid);
    }
    if (analysis->slownesses == NULL && ct_columns_count(grid->steady) > 0)
        ct_latecomers_find(grid, grid->steady);
    ct_latecomers_find(grid, (struct ct_columns){CT_COLUMN_BEFORE, CT_COLUMN_WARM_UP});
    ct_latecomers_find(grid, (struct ct_columns){grid->steady.end, grid->column_count});
}

static void replay(struct ct_analysis *analysis, struct ct_finding *findings)
{
    struct ct_change *changes = NULL;
    for (size_t i = 0; i < arrlenu(analysis->slownesses); i++)
        if (!analysis->slownesses[i]->keeps_estimate)
            arrput(changes, analysis->slownesses[i]->change);
    if (changes != NULL)
        ct_replay_gains(&analysis->replay, changes, arrlenu(changes));
    for (size_t i = 0, next = 0; i < arrlenu(analysis->slownesses); i++) {
        struct ct_slowness *slowness = analysis->slownesses[i];
        int64_t gain = slowness->keeps_estimate ? CT_GAIN_UNKNOWN : changes[next++].gain_ns;
        /* The estimate already allows for other ranks that are as slow. A replay that finds far less has found nothing
         * to compare the slow work with. */
        gain = gain > findings[i].gain_ns / 4 ? gain : findings[i].gain_ns;
        /* Steps cannot become quicker than the usual ones. */
        bool is_measured = findings[i].kind == CT_FINDING_STALL || findings[i].kind == CT_FINDING_SLOWDOWN;
        findings[i].gain_ns = is_measured ? MIN(gain, findings[i].gain_ns) : gain;
        if (slowness->usual_ns == 0 && slowness->steps > 0) {
            uint64_t warm_up = findings[i].when.begin < analysis->ledger.column_bounds[CT_FIRST_STEADY_COLUMN]
                                   ? analysis->ledger.column_steps[CT_COLUMN_WARM_UP]
                                   : 0;
            slowness->usual_ns = MAX(slowness->step_ns - findings[i].gain_ns / (int64_t)(slowness->steps + warm_up), 0);
        }
    }
    arrfree(changes);
}

/* The replay may show that a stall cost far less than its step grew by, as when all ranks also evaluated then. */
static void drop_small_stalls(struct ct_analysis *analysis, size_t first)
{
    for (size_t i = arrlenu(analysis->findings); i-- > first;) {
        struct ct_finding *finding = &analysis->findings[i];
        if (finding->kind == CT_FINDING_STALL && (double)finding->gain_ns < CT_LEAST_LOSS) {
            arrfree(finding->ranks);
            arrdel(analysis->findings, i);
        }
    }
}

void ct_slowness_find(struct ct_analysis *analysis)
{
    size_t first = arrlenu(analysis->findings);
    struct ct_grid grid;
    ct_grid_open(analysis, &grid);
    search(&grid);
    ct_grid_close(&grid);
    if (analysis->slownesses != NULL)
        replay(analysis, analysis->findings + first);
    drop_small_stalls(analysis, first);
}

void ct_slowness_free(struct ct_analysis *analysis)
{
    for (size_t i = 0; i < arrlenu(analysis->slownesses); i++) {
        ct_draft_free_extent(analysis->slownesses[i]->change.subject);
        ct_draft_free_extent(analysis->slownesses[i]->change.model);
        ct_draft_free_extent((struct ct_extent){.processes = analysis->slownesses[i]->change.apart});
        free(analysis->slownesses[i]);
    }
    arrfree(analysis->slownesses);
}
