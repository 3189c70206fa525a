/* What an event adds to the totals, and where that is booked. The profile and the sums of dropped events both come from
 * here. A call's time goes to the place of its largest operation, and bytes to the call that began their operation. */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "lib/model/activity.h"
#include "lib/model/edge.h"

/* The sends and receives of an all-to-all count one by one under their functions. Where functions are mixed, that would
 * count each byte twice, so there the all-to-all counts as one operation. */
enum ct_amount_role {
    CT_AMOUNT_PLAIN,
    CT_AMOUNT_PART,
    CT_AMOUNT_ALL_TO_ALL,
};

struct ct_amount {
    uint64_t calls, gpu_runs;
    uint64_t operations, bytes, flops; /* these wrap around to take back what was cancelled */
    int64_t host_ns, gpu_ns;
    const struct ct_operation *operation; /* behind `operations`, or NULL */
    bool communicates;
    enum ct_amount_role role;
    bool is_shared; /* its GPU time is one part of a kernel's */
};

/* The place of a kernel or copy itself has that as its `function`. Its time is booked again under the call behind it.
 */
typedef void ct_amount_fn(void *context, const struct ct_place *place, const struct ct_amount *amount);

CT_INLINE void ct_place_operation(const struct ct_operation *operation, struct ct_place *place)
{
    place->comm = operation->comm;
    place->bytes = operation->bytes;
    place->has_size = operation->op != CT_OP_PROBE && ct_activity_is_communication(operation->op);
}

CT_INLINE void ct_amount_count(const struct ct_operation *operation, int weight, struct ct_amount *amount)
{
    amount->operation = operation;
    amount->operations = (uint64_t)weight * (operation->flags & CT_FLAG_IN_KERNEL ? operation->extra : 1);
    amount->bytes = (uint64_t)weight * operation->bytes;
    amount->flops = operation->blas ? (uint64_t)weight * operation->blas->flops : 0;
}

CT_INLINE void ct_amount_of_operation(const struct ct_operation *operation, int weight, const struct ct_place *within,
                                      struct ct_amount *amount, ct_amount_fn *take, void *context)
{
    struct ct_place place = {operation->function, within->range, .site = operation->site, .process = within->process};
    ct_place_operation(operation, &place);
    ct_amount_count(operation, weight, amount);
    take(context, &place, amount);
}

CT_INLINE void ct_amounts_of_call(const struct ct_event *event, uint32_t process, ct_amount_fn *take, void *context)
{
    struct ct_place place = {event->region, event->range, .site = event->site, .process = process};
    struct ct_amount call = {
        .calls = event->calls, .host_ns = MAX(event->inside, 0), .communicates = ct_activity_communicates(event)};
    const struct ct_operation *largest = NULL;
    for (uint32_t i = 0; i < event->operation_count; i++)
        if ((!largest || event->operations[i].bytes > largest->bytes) &&
            !(event->operations[i].flags & CT_FLAG_IN_KERNEL))
            largest = &event->operations[i];

    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        int weight = ct_activity_weight(event, operation);
        if (weight != 0 && operation == largest && operation->function == event->region &&
            operation->site == event->site)
            ct_amount_count(operation, weight, &call);
        else if (weight != 0)
            ct_amount_of_operation(operation, weight, &place, &(struct ct_amount){0}, take, context);
    }
    if (largest)
        ct_place_operation(largest, &place);
    take(context, &place, &call);
}

CT_INLINE void ct_amount_of_all_to_all(const struct ct_event *event, struct ct_place place, struct ct_amount amount,
                                       ct_amount_fn *take, void *context)
{
    const struct ct_operation *first = &event->operations[0];
    place.function = first->function;
    place.comm = first->comm;
    amount.role = CT_AMOUNT_ALL_TO_ALL;
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        if (operation->op == CT_OP_SEND && ct_activity_weight(event, operation) > 0) {
            amount.operations = 1;
            amount.bytes += operation->bytes;
        }
    }
    take(context, &place, &amount);
}

CT_INLINE void ct_amounts_of_gpu(const struct ct_event *event, ct_amount_fn *take, void *context)
{
    bool timed = !(event->flags & CT_EVENT_UNTIMED);
    bool communicates = ct_activity_communicates(event);
    struct ct_amount whole = {.gpu_runs = 1, .gpu_ns = MAX(event->end - event->begin, 0), .communicates = communicates};
    struct ct_place place = {event->cause.function, event->cause.range, .site = event->cause.site,
                             .process = event->location->process->index};
    if (timed && event->operation_count == 0 && place.function) {
        /* The small copies with which a library sets itself up would swamp its percentiles. */
        struct ct_amount further = whole;
        further.gpu_runs = event->region->kind == CT_REGION_KERNEL;
        take(context, &place, &further);
    }

    bool is_all_to_all = event->pattern != NULL && strcmp(event->pattern, CT_PATTERN_ALL_TO_ALL) == 0;
    if (is_all_to_all)
        ct_amount_of_all_to_all(event, place, timed ? whole : (struct ct_amount){0}, take, context);
    struct ct_share share = ct_share_begin(event);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        int64_t ns = ct_share_next(&share, operation);
        bool has_time = timed && !(operation->flags & CT_FLAG_IN_KERNEL);
        struct ct_amount own = {.gpu_runs = has_time,
                                .gpu_ns = has_time ? MAX(ns, 0) : 0,
                                .communicates = communicates,
                                .role = is_all_to_all ? CT_AMOUNT_PART : CT_AMOUNT_PLAIN,
                                .is_shared = event->operation_count > 1};
        ct_amount_of_operation(operation, ct_activity_weight(event, operation), &place, &own, take, context);
    }
    whole.bytes = event->bytes;
    if (timed)
        take(context, &(struct ct_place){event->region, .process = place.process}, &whole);
}

/* It is inlined, so that `take` can be too. */
CT_INLINE void ct_amounts_of(const struct ct_event *event, ct_amount_fn *take, void *context)
{
    if (event->kind == CT_EVENT_CALL)
        ct_amounts_of_call(event, event->location->process->index, take, context);
    else if (event->kind == CT_EVENT_GPU)
        ct_amounts_of_gpu(event, take, context);
}
