/* Which of a call's launches carried an operation, where NCCL's plugin does not tell. */
#include "lib/resolve/gpu/state.h"

/* A non-blocking communicator has one launch outstanding at most, so this many cover any process. */
#define MAX_UNLAUNCHED_SEARCH 256

/* NCCL drops empty collectives, and does those of a single rank at once, even inside a group. */
bool ct_run_needs_nccl_kernel(const struct ct_run *run)
{
    const struct ct_operation *operation = &run->operation;
    if (operation->function->library != CT_LIBRARY_NCCL)
        return false;
    if (ct_op_class(operation->op) == CT_CLASS_COLLECTIVE)
        return operation->count != 0 && (operation->comm == NULL || operation->comm->size > 1);
    return ct_op_class(operation->op) == CT_CLASS_POINT;
}

static bool can_carry(const struct ct_launch *launch, const struct ct_run *run, enum ct_launch_kind kind)
{
    bool is_captured = (run->operation.flags & CT_FLAG_CAPTURED) != 0;
    return launch->kind == kind && (launch->role == CT_ROLE_NODE) == is_captured;
}

static struct ct_launch *first_of(struct ct_launch **launches, const struct ct_run *run, enum ct_launch_kind kind)
{
    for (size_t i = 0; i < arrlenu(launches); i++) {
        if (can_carry(launches[i], run, kind))
            return launches[i];
    }
    return NULL;
}

static struct ct_launch *last_of(struct ct_launch **launches, const struct ct_run *run, enum ct_launch_kind kind)
{
    for (size_t i = arrlenu(launches); i-- > 0;) {
        if (can_carry(launches[i], run, kind))
            return launches[i];
    }
    return NULL;
}

/* NCCL launches a communicator's kernel on any one of the streams that its operations in the batch name. */
static bool works_for(const struct ct_launch *kernel, const struct ct_run *run, struct ct_run **batch)
{
    if (kernel->context != 0 && run->context != 0)
        return kernel->context == run->context;
    if (kernel->stream == run->operation.stream)
        return true;
    for (size_t i = 0; i < arrlenu(batch); i++) {
        const struct ct_operation *other = &batch[i]->operation;
        if (other->stream == kernel->stream && other->comm == run->operation.comm && other->self == run->operation.self)
            return true;
    }
    return false;
}

static struct ct_launch *nccl_kernel(struct ct_gpu_stage *stage, const struct ct_run *run, struct ct_run **batch,
                                     struct ct_launch **launches)
{
    struct ct_launch *chosen = last_of(launches, run, CT_LAUNCH_KERNEL);
    if (chosen == first_of(launches, run, CT_LAUNCH_KERNEL))
        return chosen;

    size_t matches = 0;
    for (size_t i = 0; i < arrlenu(launches); i++) {
        if (can_carry(launches[i], run, CT_LAUNCH_KERNEL) && works_for(launches[i], run, batch)) {
            chosen = launches[i];
            matches++;
        }
    }
    if (matches != 1)
        ct_reading_warning(stage->reading,
                           "{} NCCL operations ran in one of several kernels, and are shown on the last of them.", 1,
                           0);
    return chosen;
}

static struct ct_launch *either(struct ct_launch *preferred, struct ct_launch *other)
{
    return preferred != NULL ? preferred : other;
}

struct ct_launch *ct_gpu_choose(struct ct_gpu_stage *stage, const struct ct_run *run, struct ct_run **batch,
                                struct ct_launch **launches)
{
    struct ct_launch *copy = last_of(launches, run, CT_LAUNCH_COPY);
    if (ct_run_needs_nccl_kernel(run))
        return either(nccl_kernel(stage, run, batch, launches), copy);

    switch (ct_op_class(run->operation.op)) {
    case CT_CLASS_BLAS: /* further kernels only combine partial results */
        return either(first_of(launches, run, CT_LAUNCH_KERNEL), copy);
    case CT_CLASS_RMA: /* a kernel after the copy only signals */
        return either(first_of(launches, run, CT_LAUNCH_COPY), last_of(launches, run, CT_LAUNCH_KERNEL));
    default:
        return either(last_of(launches, run, CT_LAUNCH_KERNEL), copy);
    }
}

/* NCCL also launches nothing for a message to oneself in place, and the program's next kernel must not get that. */
static bool may_be_nccls(const struct ct_launch *kernel, const struct ct_run *run)
{
    return run->context != 0 ? kernel->context != 0 : kernel->cause.location != run->cause.location;
}

/* Gives a kernel from outside any call the runs of a non-blocking communicator, which launches on its own thread. */
void ct_gpu_claim(struct ct_gpu_stage *stage, struct ct_launch *kernel)
{
    struct ct_launch *waiting = TAILQ_FIRST(&stage->unlaunched);
    for (int i = 0; waiting != NULL && i < MAX_UNLAUNCHED_SEARCH; i++, waiting = TAILQ_NEXT(waiting, link)) {
        const struct ct_run *first = waiting->runs[0];
        if (!can_carry(kernel, first, CT_LAUNCH_KERNEL) || !may_be_nccls(kernel, first) ||
            !works_for(kernel, first, waiting->runs))
            continue;
        ct_launch_hold(waiting);
        while (arrlenu(waiting->runs) > 0)
            ct_run_move(stage, arrlast(waiting->runs), kernel);
        ct_launch_drop(stage, waiting);
        return;
    }
}
