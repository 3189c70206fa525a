/* Classes events and operations for the analyses. */
#include "lib/model/activity.h"

bool ct_activity_is_communication(enum ct_op op)
{
    enum ct_op_class class = ct_op_class(op);
    return class >= CT_CLASS_POINT && class <= CT_CLASS_IO;
}

bool ct_activity_moves_data(enum ct_op op)
{
    return op == CT_OP_BLAS || op == CT_OP_COPY || ct_activity_is_communication(op);
}

bool ct_activity_communicates(const struct ct_event *event)
{
    if (event->flags & CT_EVENT_CUT_SHORT)
        return false;
    if (event->kind == CT_EVENT_CALL)
        return !(event->region->flags & CT_FLAG_ON_STREAM) && event->region->library != CT_LIBRARY_NCCL &&
               ct_activity_is_communication(event->region->op);
    if (event->kind != CT_EVENT_GPU)
        return false;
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

int ct_activity_weight(const struct ct_event *event, const struct ct_operation *operation)
{
    if (operation->op == CT_OP_PROBE)
        return 0;

    bool receives = operation->op == CT_OP_RECV || operation->op == CT_OP_FILE_READ;
    switch (operation->phase) {
    case CT_PHASE_WHOLE:
        return !(receives && event->flags & CT_EVENT_CUT_SHORT) && !(event->flags & CT_EVENT_NOT_STARTED);
    case CT_PHASE_POST:
        return !receives;
    case CT_PHASE_COMPLETE:
        return receives;
    case CT_PHASE_CANCEL:
        return receives ? 0 : -1;
    default:
        return 0;
    }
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
