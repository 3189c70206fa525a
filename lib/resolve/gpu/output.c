/* Sorts work by its begin, finds it a location where it overlaps nothing, and makes the event. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/resolve/gpu/pattern.h"
#include "lib/resolve/gpu/state.h"

#define MAX_LANES 32

struct ct_gpu_work *ct_gpu_work_new(struct ct_gpu_stage *stage, struct ct_launch *launch)
{
    struct ct_gpu_work *work = ct_slabs_take(&stage->work_pool, sizeof *work);
    *work = (struct ct_gpu_work){
        .arrived = stage->now, .order = ++stage->serial, .launch = launch != NULL ? ct_launch_hold(launch) : NULL};
    return work;
}

void ct_gpu_work_free(struct ct_gpu_stage *stage, struct ct_gpu_work *work)
{
    ct_launch_drop(stage, work->launch);
    ct_slabs_give(&stage->work_pool, work);
}

static bool precedes(const struct ct_gpu_work *a, const struct ct_gpu_work *b)
{
    return a->begin != b->begin ? a->begin < b->begin : a->order < b->order;
}

void ct_gpu_work_submit(struct ct_gpu_stage *stage, struct ct_gpu_work *work)
{
    if (work->launch != NULL && work->launch->open_call != NULL) {
        arrput(work->launch->open_call->held, work);
        return;
    }
    stage->waiting_count++;
    if (stage->first_in_order == NULL || precedes(stage->last_in_order, work)) {
        *(stage->first_in_order == NULL ? &stage->first_in_order : &stage->last_in_order->next) = work;
        stage->last_in_order = work;
        return;
    }
    size_t position = arrlenu(stage->heap);
    arrput(stage->heap, work);
    for (; position > 0 && precedes(work, stage->heap[(position - 1) / 2]); position = (position - 1) / 2)
        stage->heap[position] = stage->heap[(position - 1) / 2];
    stage->heap[position] = work;
}

static struct ct_gpu_work *earliest_work(const struct ct_gpu_stage *stage)
{
    struct ct_gpu_work *first = stage->first_in_order;
    return arrlenu(stage->heap) > 0 && (first == NULL || precedes(stage->heap[0], first)) ? stage->heap[0] : first;
}

static struct ct_gpu_work *take_earliest(struct ct_gpu_stage *stage)
{
    struct ct_gpu_work *earliest = earliest_work(stage);
    stage->waiting_count--;
    if (earliest != NULL && earliest == stage->first_in_order) {
        stage->first_in_order = earliest->next;
        return earliest;
    }
    struct ct_gpu_work **heap = stage->heap;
    struct ct_gpu_work *last = arrpop(heap);
    size_t length = arrlenu(heap);
    size_t position = 0;
    for (size_t child = 1; child < length; child = 2 * position + 1) {
        child += child + 1 < length && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], last))
            break;
        heap[position] = heap[child];
        position = child;
    }
    heap[position] = last;
    return earliest;
}

/* Work that is still without a record cannot begin before its launch. */
static bool has_work_ready(const struct ct_gpu_stage *stage)
{
    if (stage->waiting_count == 0)
        return false;
    if (stage->is_finished || stage->waiting_count > CT_GPU_MAX_WORK)
        return true;
    const struct ct_gpu_work *earliest = earliest_work(stage);
    const struct ct_launch *awaited = TAILQ_FIRST(&stage->fresh);
    return stage->now - earliest->arrived >= CT_GPU_HOLD_NS &&
           (awaited == NULL || earliest->begin <= awaited->cause.launched);
}

int64_t ct_gpu_stage_earliest(const struct ct_gpu_stage *stage)
{
    const struct ct_launch *awaited = TAILQ_FIRST(&stage->fresh);
    int64_t launched = awaited != NULL ? awaited->cause.launched : INT64_MAX;
    return stage->waiting_count > 0 && earliest_work(stage)->begin < launched ? earliest_work(stage)->begin : launched;
}

static bool add_lane(struct ct_gpu_stage *stage, struct ct_lanes *row)
{
    size_t count = arrlenu(row->lanes);
    if (count == MAX_LANES)
        return false;
    char name[sizeof row->name + 24];
    snprintf(name, sizeof name, count == 0 ? "%s" : "%s (%zu)", row->name, count + 1);
    const struct ct_location wanted = {.kind = CT_LOCATION_STREAM,
                                       .name = name,
                                       .device = row->device,
                                       .context = row->context,
                                       .stream = row->stream};
    const struct ct_location *location = ct_reading_location(stage->reading, &wanted);
    if (location != NULL)
        arrput(row->lanes, ((struct ct_lane){location, INT64_MIN, INT64_MIN}));
    return location != NULL;
}

/* The first lane that is free, else a new one, else the one that is free soonest. NULL if the row can have none. */
static struct ct_lane *lane_for(struct ct_gpu_stage *stage, const struct ct_gpu_work *work)
{
    struct ct_lanes *row = work->row;
    struct ct_lane *soonest = NULL;
    for (size_t i = 0; i < arrlenu(row->lanes); i++) {
        if (row->lanes[i].true_end <= work->begin)
            return &row->lanes[i];
        if (soonest == NULL || row->lanes[i].end < soonest->end)
            soonest = &row->lanes[i];
    }
    return add_lane(stage, row) ? &arrlast(row->lanes) : soonest;
}

/* The GPU's clock is mapped to the host's only roughly. Moving work as a whole keeps its duration true. */
static void set_times(struct ct_gpu_stage *stage, const struct ct_gpu_work *work, struct ct_lane *lane,
                      struct ct_event *event)
{
    int64_t earliest = event->cause.location != NULL ? event->cause.launched : 0;
    earliest = lane->end > earliest ? lane->end : earliest;
    int64_t shift = earliest > work->begin ? earliest - work->begin : 0;
    if (shift > 0 && !(work->flags & CT_EVENT_UNTIMED))
        ct_reading_warning(stage->reading,
                           "{} GPU records were moved later, keeping their duration, because they began before their "
                           "launch or before the work ahead of them had ended.",
                           1, 0);
    event->begin = work->begin + shift;
    event->end = work->end + shift;
    if (event->end > INT64_MAX / 4 || (shift > 0 && (work->flags & CT_EVENT_CUT_SHORT)))
        event->end = work->end > event->begin ? work->end : event->begin;
    if (event->cause.location == NULL)
        event->cause.launched = event->begin;
    lane->true_end = work->end;
    lane->end = event->end;
}

/* Operations that NCCL launched elsewhere, or that were captured, name their own call. */
static struct ct_cause cause_of(const struct ct_launch *launch, const struct ct_run *first)
{
    if (launch == NULL)
        return (struct ct_cause){0};
    struct ct_cause cause = launch->cause;
    if (first == NULL)
        return cause;
    if (launch->is_replay) {
        cause.call = first->cause.call;
        cause.function = first->cause.function;
        cause.site = first->cause.site;
        cause.range = cause.range != NULL ? cause.range : first->cause.range;
    } else if (cause.call == 0 || launch->role == CT_ROLE_PLAN || !launch->has_record) {
        cause = first->cause;
        if (launch->has_record && launch->cause.launched < cause.launched)
            cause.launched = launch->cause.launched;
    }
    return cause;
}

/* The run whose call came first, or NULL. */
static const struct ct_run *first_called(struct ct_run **runs)
{
    const struct ct_run *first = NULL;
    for (size_t i = 0; i < arrlenu(runs); i++)
        first = first == NULL || runs[i]->cause.call < first->cause.call ? runs[i] : first;
    return first;
}

static int compare_operations(const void *left, const void *right)
{
    uint64_t a = ((const struct ct_operation *)left)->id;
    uint64_t b = ((const struct ct_operation *)right)->id;
    return (a > b) - (a < b);
}

/* The plugin's clock is placed less exactly than CUPTI's, so its times give way. It also stops too early for what comes
 * last in a kernel, as messages always do. */
static void set_own_times(const struct ct_run *run, int64_t last_end, const struct ct_event *event,
                          struct ct_operation *operation)
{
    int64_t duration = run->end - run->begin;
    if (duration > event->end - event->begin)
        duration = event->end - event->begin;
    int64_t begin = run->begin > event->begin ? run->begin : event->begin;
    operation->gpu_begin = begin < event->end - duration ? begin : event->end - duration;
    bool is_last = run->end == last_end || ct_op_class(operation->op) == CT_CLASS_POINT;
    operation->gpu_end = is_last && !(event->flags & CT_EVENT_CUT_SHORT) ? event->end : operation->gpu_begin + duration;
}

static int64_t last_own_end(struct ct_run **runs)
{
    int64_t end = INT64_MIN;
    for (size_t i = 0; i < arrlenu(runs); i++)
        end = runs[i]->has_finished && runs[i]->end > end ? runs[i]->end : end;
    return end;
}

static void set_operations(struct ct_gpu_stage *stage, struct ct_event *event)
{
    size_t count = arrlenu(stage->shown);
    int64_t last_end = last_own_end(stage->shown);
    arrsetlen(stage->operations, count);
    for (size_t i = 0; i < count; i++) {
        const struct ct_run *run = stage->shown[i];
        struct ct_operation *operation = &stage->operations[i];
        *operation = run->operation;
        /* The plugin may not tell the algorithm of a captured operation until it runs. */
        const struct ct_run *captured =
            run->is_replay && run->ticket != 0 ? ct_map_get(&stage->tickets, ct_gpu_key(run->ticket)) : NULL;
        if (captured != NULL) {
            operation->algorithm = captured->operation.algorithm;
            operation->protocol = captured->operation.protocol;
            operation->channels = captured->operation.channels;
        }
        if (run->has_finished && run->open_tasks == 0 && !(event->flags & CT_EVENT_UNTIMED))
            set_own_times(run, last_end, event, operation);
    }
    if (count > 1)
        qsort(stage->operations, count, sizeof *stage->operations, compare_operations);
    event->operations = stage->operations;
    event->operation_count = (uint32_t)count;
    event->pattern = ct_gpu_pattern(stage->operations, count);
}

/* Taking them off the launch shows each run once, however many records the launch has. */
static void take_runs(struct ct_gpu_stage *stage, struct ct_launch *launch)
{
    while (launch != NULL && arrlenu(launch->runs) > 0) {
        struct ct_run *run = arrlast(launch->runs);
        if (run->is_submitted)
            arrput(stage->shown, ct_run_hold(run));
        ct_run_move(stage, run, NULL);
    }
}

static bool make_event(struct ct_gpu_stage *stage, const struct ct_gpu_work *work, struct ct_event *event)
{
    take_runs(stage, work->launch);
    bool has_runs = arrlenu(stage->shown) > 0;
    struct ct_lane *lane = has_runs || !(work->flags & CT_EVENT_UNTIMED) ? lane_for(stage, work) : NULL;
    if (lane == NULL)
        return false;
    *event = (struct ct_event){.kind = CT_EVENT_GPU,
                               .flags = work->flags,
                               .location = lane->location,
                               .region = work->region,
                               .cause = cause_of(work->launch, first_called(stage->shown)),
                               .bytes = work->bytes,
                               .blocks = work->blocks,
                               .direction = work->direction};
    set_times(stage, work, lane, event);
    if (has_runs)
        set_operations(stage, event);
    return true;
}

void ct_gpu_discard_work(struct ct_gpu_stage *stage)
{
    while (stage->waiting_count > 0)
        ct_gpu_work_free(stage, take_earliest(stage));
    ct_runs_drop(stage, &stage->shown);
}

const struct ct_event *ct_gpu_next_event(struct ct_gpu_stage *stage)
{
    for (;;) {
        while (arrlenu(stage->shown) > 0)
            ct_run_drop(stage, arrpop(stage->shown));
        if (!has_work_ready(stage))
            return NULL;
        struct ct_gpu_work *work = take_earliest(stage);
        bool is_made = make_event(stage, work, &stage->event);
        ct_gpu_work_free(stage, work);
        if (is_made)
            return &stage->event;
    }
}
