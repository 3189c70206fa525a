/* The lifetime of runs and carriers, and the index by which GPU records find them. */
#include <stdlib.h>

#include "lib/trace/gpu/state.h"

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
    if (run->ticket != 0 && ct_table_get(&stage->tickets, ct_gpu_key(run->ticket)) == run)
        ct_table_take(&stage->tickets, ct_gpu_key(run->ticket));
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

void ct_run_move(struct ct_gpu_stage *stage, struct ct_run *run, struct ct_carrier *carrier)
{
    struct ct_carrier *former = run->carrier;
    if (former == carrier)
        return;
    run->carrier = carrier;
    if (carrier != NULL)
        arrput(carrier->runs, ct_run_hold(run));
    if (former == NULL)
        return;

    size_t position = arrlenu(former->runs) - 1;
    while (former->runs[position] != run)
        position--;
    arrdelswap(former->runs, position);
    ct_run_drop(stage, run);
    if (former->list == &stage->unlaunched && arrlenu(former->runs) == 0)
        ct_carrier_forget(stage, former);
}

struct ct_carrier *ct_carrier_new(struct ct_gpu_stage *stage, enum ct_carrier_role role, const struct ct_cause *cause)
{
    struct ct_carrier *carrier = ct_pool_take(&stage->carrier_pool, sizeof *carrier);
    *carrier = (struct ct_carrier){.role = role, .serial = ++stage->serial, .cause = *cause};
    return ct_carrier_hold(carrier);
}

struct ct_carrier *ct_carrier_hold(struct ct_carrier *carrier)
{
    carrier->references++;
    return carrier;
}

void ct_carrier_drop(struct ct_gpu_stage *stage, struct ct_carrier *carrier)
{
    if (carrier == NULL || --carrier->references > 0)
        return;
    for (size_t i = 0; i < arrlenu(carrier->runs); i++)
        carrier->runs[i]->carrier = NULL;
    ct_runs_drop(stage, &carrier->runs);
    ct_pool_give(&stage->carrier_pool, carrier);
}

/* Puts it at the end of `list`, wherever it was. */
void ct_carrier_list(struct ct_gpu_stage *stage, struct ct_carrier *carrier, struct ct_carrier_list *list)
{
    if (carrier->list != NULL) {
        TAILQ_REMOVE(carrier->list, carrier, link);
    } else {
        ct_carrier_hold(carrier);
        stage->carrier_count++;
    }
    carrier->list = list;
    carrier->touched = stage->now;
    TAILQ_INSERT_TAIL(list, carrier, link);
}

/* Lists it as fresh, and lets records find it. */
void ct_carrier_index(struct ct_gpu_stage *stage, struct ct_carrier *carrier, uint64_t correlation, uint64_t node)
{
    struct ct_carrier *namesake = ct_carrier_find(stage, correlation, node);
    if (namesake != NULL)
        ct_gpu_retire(stage, namesake, 0);
    carrier->key = (struct ct_key){correlation, node};
    carrier->is_indexed = true;
    *ct_table_place(&stage->index, carrier->key) = carrier;
    ct_carrier_list(stage, carrier, &stage->fresh);
}

struct ct_carrier *ct_carrier_find(struct ct_gpu_stage *stage, uint64_t correlation, uint64_t node)
{
    return ct_table_get(&stage->index, (struct ct_key){correlation, node});
}

/* Takes it out of the index and its list, which may free it. */
void ct_carrier_forget(struct ct_gpu_stage *stage, struct ct_carrier *carrier)
{
    if (carrier->is_indexed)
        ct_table_take(&stage->index, carrier->key);
    carrier->is_indexed = false;
    if (carrier->list == NULL)
        return;
    TAILQ_REMOVE(carrier->list, carrier, link);
    carrier->list = NULL;
    stage->carrier_count--;
    ct_carrier_drop(stage, carrier);
}
