/* Runs the searches, and then has the replay put its gains in the place of their estimates. */
#include "lib/analysis/slow/slowness.h"

#include <stdio.h> //DBG
#include <sys/param.h>

#include "lib/analysis/slow/draft.h"

#define LEAST_STEADY_COLUMNS 4

static void search(struct ct_sheet *sheet)
{
    struct ct_analysis *analysis = sheet->analysis;
    if (analysis->steps.rows == NULL || analysis->selector.selection.range != NULL) {
        ct_latecomers_find(sheet, (struct ct_columns){0, sheet->column_count});
        return;
    }
    if (ct_columns_count(sheet->steady) >= LEAST_STEADY_COLUMNS) {
        ct_stragglers_find(sheet);
        ct_stalls_find(sheet);
        ct_slowdown_find(sheet);
        ct_imbalance_find(sheet);
        ct_serialisation_find(sheet);
    }
    if (analysis->slownesses == NULL && ct_columns_count(sheet->steady) > 0)
        ct_latecomers_find(sheet, sheet->steady);
    ct_latecomers_find(sheet, (struct ct_columns){CT_COLUMN_BEFORE, CT_COLUMN_WARM_UP});
    ct_latecomers_find(sheet, (struct ct_columns){sheet->steady.end, sheet->column_count});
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
if (getenv("DBG")) fprintf(stderr, "GAIN %ld %ld\n", findings[i].gain_ns, gain); //DBG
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

/* A slow link or a sick GPU says more about the same lost time. */
static bool is_explained(const struct ct_finding *finding, const struct ct_finding *others, size_t count)
{
    for (const struct ct_finding *other = others; other != others + count; other++) {
        if (other->kind == CT_FINDING_SLOW_LINK && finding->cause == CT_CAUSE_NETWORK)
            return true;
        if (other->kind == CT_FINDING_SICK_GPU && finding->kind == CT_FINDING_STRAGGLER &&
            finding->cause == CT_CAUSE_GPU_COMPUTE && arrlenu(finding->ranks) == 1 && other->rank == finding->rank &&
            other->gain_ns >= finding->gain_ns / 2)
            return true;
    }
    return false;
}

void ct_slowness_find(struct ct_analysis *analysis)
{
    size_t first = arrlenu(analysis->findings);
    struct ct_sheet sheet;
    ct_sheet_open(analysis, &sheet);
    search(&sheet);
    ct_sheet_close(&sheet);
    if (analysis->slownesses != NULL)
        replay(analysis, analysis->findings + first);
    for (size_t i = arrlenu(analysis->findings); i-- > first;) {
        if (is_explained(&analysis->findings[i], analysis->findings, first)) {
            arrfree(analysis->findings[i].ranks);
            arrdel(analysis->findings, i);
        }
    }
}

void ct_slowness_free(struct ct_analysis *analysis)
{
    for (size_t i = 0; i < arrlenu(analysis->slownesses); i++) {
        ct_draft_free_extent(analysis->slownesses[i]->change.subject);
        ct_draft_free_extent(analysis->slownesses[i]->change.model);
        free(analysis->slownesses[i]);
    }
    arrfree(analysis->slownesses);
}
