/* The lifetime of runs and launches, and the index by which GPU records find them. */
#include <stdlib.h>

#include "lib/resolve/gpu/state.h"

struct ct_run *ct_run_new(void)
{
    return ct_run_hold(ct_memory_allocate(1, sizeof(struct ct_run)));
}

struct ct_run *ct_run_hold(struct ct_run *run)
{
    run->references++;
    return run;
}

void ct_run_drop(struct ct_gpu_stage *stage, struct ct_run *run)
{
    if (run == NULL || --run->references > 0)
        return;
    if (run->ticket != 0 && ct_map_get(&stage->tickets, ct_gpu_key(run->ticket)) == run)
        ct_map_take(&stage->tickets, ct_gpu_key(run->ticket));
    ct_runs_drop(stage, &run->replays);
    ct_run_drop(stage, run->newest_replay);
    free(run);
}

void ct_runs_drop(struct ct_gpu_stage *stage, struct ct_run ***runs)
{
    for (size_t i = 0; i < arrlenu(*runs); i++)
        ct_run_drop(stage, (*runs)[i]);
    arrfree(*runs);
}

void ct_run_move(struct ct_gpu_stage *stage, struct ct_run *run, struct ct_launch *launch)
{
    struct ct_launch *former = run->launch;
    if (former == launch)
        return;
    run->launch = launch;
    if (launch != NULL) {
        arrput(launch->runs, ct_run_hold(run));
        ct_ledger_tie(stage->ledger, run->unit, launch->unit);
    }
    if (former == NULL)
        return;

    size_t position = arrlenu(former->runs) - 1;
    while (former->runs[position] != run)
        position--;
    arrdelswap(former->runs, position);
    ct_run_drop(stage, run);
    if (former->list == &stage->unlaunched && arrlenu(former->runs) == 0)
        ct_launch_forget(stage, former);
}

struct ct_launch *ct_launch_new(struct ct_gpu_stage *stage, enum ct_launch_role role, const struct ct_cause *cause)
{
    struct ct_launch *launch = ct_slabs_take(&stage->launch_pool, sizeof *launch);
    *launch = (struct ct_launch){
        .unit = ct_ledger_current(stage->ledger), .role = role, .serial = ++stage->serial, .cause = *cause};
    return ct_launch_hold(launch);
}

/* The run is not put on it. */
struct ct_launch *ct_launch_stand_in(struct ct_gpu_stage *stage, const struct ct_run *run)
{
    struct ct_launch *launch = ct_launch_new(stage, CT_ROLE_ABSENT, &run->cause);
    launch->stream = run->operation.stream;
    launch->context = run->context;
    return launch;
}

struct ct_launch *ct_launch_hold(struct ct_launch *launch)
{
    launch->references++;
    return launch;
}

void ct_launch_drop(struct ct_gpu_stage *stage, struct ct_launch *launch)
{
    if (launch == NULL || --launch->references > 0)
        return;
    for (size_t i = 0; i < arrlenu(launch->runs); i++)
        launch->runs[i]->launch = NULL;
    ct_runs_drop(stage, &launch->runs);
    if (launch->carrier != launch)
        ct_launch_drop(stage, launch->carrier);
    ct_slabs_give(&stage->launch_pool, launch);
}

/* Puts it at the end of `list`, wherever it was. */
void ct_launch_list(struct ct_gpu_stage *stage, struct ct_launch *launch, struct ct_launch_list *list)
{
    if (launch->list != NULL) {
        TAILQ_REMOVE(launch->list, launch, link);
    } else {
        ct_launch_hold(launch);
        stage->launch_count++;
    }
    launch->list = list;
    launch->touched = stage->now;
    TAILQ_INSERT_TAIL(list, launch, link);
}

/* Lists it as fresh, and lets records find it. */
void ct_launch_index(struct ct_gpu_stage *stage, struct ct_launch *launch, uint64_t correlation, uint64_t node)
{
    struct ct_launch *namesake = ct_launch_find(stage, correlation, node);
    if (namesake != NULL)
        ct_gpu_retire(stage, namesake, 0);
    launch->key = (struct ct_key){correlation, node};
    launch->is_indexed = true;
    *ct_map_place(&stage->index, launch->key) = launch;
    ct_launch_list(stage, launch, &stage->fresh);
}

struct ct_launch *ct_launch_find(struct ct_gpu_stage *stage, uint64_t correlation, uint64_t node)
{
    struct ct_launch *launch = ct_map_get(&stage->index, (struct ct_key){correlation, node});
    if (launch != NULL)
        ct_ledger_touch(stage->ledger, launch->unit);
    return launch;
}

/* Takes it out of the index and its list, which may free it. */
void ct_launch_forget(struct ct_gpu_stage *stage, struct ct_launch *launch)
{
    if (launch->is_indexed)
        ct_map_take(&stage->index, launch->key);
    launch->is_indexed = false;
    if (launch->list == NULL)
        return;
    TAILQ_REMOVE(launch->list, launch, link);
    launch->list = NULL;
    stage->launch_count--;
    ct_launch_drop(stage, launch);
}
