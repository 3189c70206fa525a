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
    if (launch->is_planned && ct_op_class(run->operation.op) == CT_CLASS_COLLECTIVE)
        return false;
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

static bool may_share_device(struct ct_gpu_stage *stage, const struct ct_launch *launch, const struct ct_run *run)
{
    return launch->device == 0 || launch->device == ct_gpu_device(stage, run) + 1;
}

/* NCCL launches a communicator's kernel on any one of the streams that its operations in the batch name. */
static bool works_for(struct ct_gpu_stage *stage, const struct ct_launch *kernel, const struct ct_run *run,
                      struct ct_run **batch)
{
    if (kernel->context != 0 && run->context != 0)
        return kernel->context == run->context;
    if (kernel->stream <= CT_GPU_PER_THREAD_STREAM && !may_share_device(stage, kernel, run))
        return false;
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
        if (can_carry(launches[i], run, CT_LAUNCH_KERNEL) && works_for(stage, launches[i], run, batch)) {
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

/* The last copy on the operation's device. A call that has a kernel may also copy to set itself up, so there only the
 * collectives count that copy engines can do. */
static struct ct_launch *nccl_copy(struct ct_gpu_stage *stage, const struct ct_run *run, struct ct_launch **launches)
{
    enum ct_op op = run->operation.op;
    bool only_moves = op == CT_OP_ALL_GATHER || op == CT_OP_ALL_TO_ALL || op == CT_OP_GATHER || op == CT_OP_SCATTER;
    struct ct_launch *copy = NULL;
    for (size_t i = 0; i < arrlenu(launches); i++) {
        if (launches[i]->kind == CT_LAUNCH_KERNEL && !only_moves)
            return NULL;
        if (can_carry(launches[i], run, CT_LAUNCH_COPY) && may_share_device(stage, launches[i], run))
            copy = launches[i];
    }
    return either(copy, last_of(launches, run, CT_LAUNCH_COPY));
}

struct ct_launch *ct_gpu_choose(struct ct_gpu_stage *stage, const struct ct_run *run, struct ct_run **batch,
                                struct ct_launch **launches)
{
    struct ct_launch *copy = last_of(launches, run, CT_LAUNCH_COPY);
    if (ct_run_needs_nccl_kernel(run))
        return either(nccl_kernel(stage, run, batch, launches), nccl_copy(stage, run, launches));

    switch (ct_op_class(run->operation.op)) {
    case CT_CLASS_BLAS: /* further kernels only combine partial results */
        return either(first_of(launches, run, CT_LAUNCH_KERNEL), copy);
    case CT_CLASS_RMA: /* a kernel after the copy only signals */
        return either(first_of(launches, run, CT_LAUNCH_COPY), last_of(launches, run, CT_LAUNCH_KERNEL));
    default:
        return either(last_of(launches, run, CT_LAUNCH_KERNEL), copy);
    }
}

/* A communicator takes no operation before it has launched the one before. If CUPTI did not see that, it never will.
 * Where the ends of groups are filtered out, though, a call does not show that anything was launched. */
void ct_gpu_await_launch(struct ct_gpu_stage *stage, struct ct_launch *stand_in)
{
    const struct ct_operation *operation = &stand_in->runs[0]->operation;
    bool groups_are_whole = !(ct_reading_process(stage->reading)->incomplete & 1U << CT_LIBRARY_NCCL);
    struct ct_launch *waiting = stage->has_cupti && groups_are_whole ? TAILQ_FIRST(&stage->unlaunched) : NULL;
    for (int i = 0; waiting != NULL && i < MAX_UNLAUNCHED_SEARCH; i++, waiting = TAILQ_NEXT(waiting, link)) {
        const struct ct_operation *other = &waiting->runs[0]->operation;
        if (other->comm != NULL && other->comm == operation->comm && other->self == operation->self) {
            ct_gpu_retire(stage, waiting, 0);
            break;
        }
    }
    ct_launch_list(stage, stand_in, &stage->unlaunched);
}

/* NCCL also launches nothing for a message to oneself in place, and the program's next kernel must not get that. The
 * plugin announces most of NCCL's kernels, but not symmetric ones or, in 2.30, broadcasts. */
static bool may_be_nccls(struct ct_gpu_stage *stage, const struct ct_launch *kernel, const struct ct_run *run)
{
    if (run->context != 0)
        return kernel->context != 0 || !ct_gpu_thread(stage, kernel->cause.location)->is_programs;
    return kernel->cause.location != run->cause.location;
}

/* Gives a kernel from outside any call the runs of a non-blocking communicator, which launches on its own thread. */
void ct_gpu_claim(struct ct_gpu_stage *stage, struct ct_launch *kernel)
{
    struct ct_launch *waiting = TAILQ_FIRST(&stage->unlaunched);
    for (int i = 0; waiting != NULL && i < MAX_UNLAUNCHED_SEARCH; i++, waiting = TAILQ_NEXT(waiting, link)) {
        const struct ct_run *first = waiting->runs[0];
        if (!can_carry(kernel, first, CT_LAUNCH_KERNEL) || !may_be_nccls(stage, kernel, first) ||
            !works_for(stage, kernel, first, waiting->runs))
            continue;
        ct_launch_hold(waiting);
        while (arrlenu(waiting->runs) > 0)
            ct_run_move(stage, arrlast(waiting->runs), kernel);
        ct_launch_drop(stage, waiting);
        return;
    }
}

/* The plugin is about to list what the kernel carries, which is better than the guess. The rest waits for another. */
void ct_gpu_unclaim(struct ct_gpu_stage *stage, struct ct_launch *kernel)
{
    struct ct_launch *stand_in = NULL;
    for (size_t i = arrlenu(kernel->runs); i-- > 0;) {
        struct ct_run *run = kernel->runs[i];
        if (!run->is_submitted || can_carry(kernel, run, CT_LAUNCH_KERNEL))
            continue;
        stand_in = stand_in != NULL ? stand_in : ct_launch_stand_in(stage, run);
        ct_run_move(stage, run, stand_in);
    }
    if (stand_in != NULL)
        ct_launch_list(stage, stand_in, &stage->unlaunched);
    ct_launch_drop(stage, stand_in);
}
