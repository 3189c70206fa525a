/* Classes events and operations for the analyses. */
#include "lib/model/activity.h"

bool ct_activity_moves_data(enum ct_op op)
{
    return op == CT_OP_BLAS || op == CT_OP_COPY || ct_activity_is_communication(op);
}

uint32_t ct_activity_traits(const struct ct_region *region)
{
    bool is_nccl = region->library == CT_LIBRARY_NCCL;
    if (region->op == CT_OP_INIT || (region->op == CT_OP_CREATE && is_nccl && !(region->flags & CT_FLAG_COLLECTIVE)))
        return CT_TRAIT_STARTS_UP;
    if (region->op == CT_OP_FINALIZE || (region->op == CT_OP_DESTROY && is_nccl))
        return CT_TRAIT_SHUTS_DOWN;
    bool only_queues = is_nccl || (region->flags & CT_FLAG_ON_STREAM);
    return ct_activity_is_communication(region->op) && !only_queues ? CT_TRAIT_COMMUNICATES : 0;
}

bool ct_activity_gpu_communicates(const struct ct_event *event)
{
    if (event->operation_count == 0)
        return event->region->kind == CT_REGION_KERNEL && event->cause.function &&
               (event->cause.function->op == CT_OP_GROUP_END ||
                ct_activity_is_communication(event->cause.function->op));

    /* A kernel of the program's own that also puts and gets is still computing. */
    const struct ct_operation *first = &event->operations[0];
    return !(first->flags & CT_FLAG_IN_KERNEL) && ct_activity_is_communication(first->op);
}

bool ct_activity_computes(const struct ct_event *event)
{
    if (event->kind != CT_EVENT_GPU || event->region->kind != CT_REGION_KERNEL ||
        (event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT)))
        return false;
    const struct ct_region *caller = event->cause.function;
    bool is_programs = caller == NULL || caller->op == CT_OP_BLAS || caller->library == CT_LIBRARY_CUDA;
    return is_programs && !ct_activity_communicates(event);
}

static double share_weight(const struct ct_share *share, const struct ct_operation *operation)
{
    return share->by_own_times ? (double)(operation->gpu_end - operation->gpu_begin) : (double)operation->bytes + 1;
}

struct ct_share ct_share_begin(const struct ct_event *event)
{
    struct ct_share share = {.event = event, .by_own_times = true};
    for (uint32_t i = 0; i < event->operation_count; i++)
        share.by_own_times &= event->operations[i].gpu_end > event->operations[i].gpu_begin;
    for (uint32_t i = 0; i < event->operation_count; i++)
        share.total += share_weight(&share, &event->operations[i]);
    return share;
}

int64_t ct_share_next(struct ct_share *share, const struct ct_operation *operation)
{
    int64_t before = share->given_ns;
    share->given += share_weight(share, operation);
    share->given_ns = (int64_t)((double)(share->event->end - share->event->begin) * (share->given / share->total));
    return share->given_ns - before;
}
