/* Records the calls that use a communicator or none. */
#include "interpose/nccl/calls.h"

#include "interpose/nccl/comms.h"
#include "interpose/nccl/tickets.h"
#include "interpose/nccl/times.h"
#include "lib/gpu/gpu.h"
#include "lib/record/poll.h"

#define SPIN_MAX_GAP_NS 20000000
#define SPIN_MIN_CALLS 8

static struct ct_words words_on(void *comm, size_t bytes)
{
    return ct_args_pack(
        (struct ct_args){.object = (uintptr_t)comm, .count = bytes, .peer = CT_PEER_NONE, .element_size = bytes != 0});
}

void ct_nccl_enter_on(const struct ct_wrapped *call, void *comm, size_t bytes)
{
    ct_nccl_comm_use(ct_nccl_library(call->real), comm);
    ct_wrapped_enter(call, words_on(comm, bytes));
}

static void enter_on_stream(const struct ct_wrapped *call, struct ct_args *args, void *stream)
{
    ct_gpu_attach();
    if (ct_gpu_is_capturing(stream))
        args->flags |= CT_FLAG_CAPTURED;
    ct_nccl_times_follow(args->flags & CT_FLAG_CAPTURED, false);
    ct_wrapped_enter(call, ct_args_pack(*args));
}

void ct_nccl_enter_transfer(const struct ct_wrapped *call, const struct ct_nccl_transfer *transfer)
{
    int rank = ct_nccl_comm_use(ct_nccl_library(call->real), transfer->comm).rank;
    struct ct_args args = ct_nccl_transfer_args(call->function->op, transfer, rank);
    enter_on_stream(call, &args, transfer->stream);
    ct_nccl_ticket_open(call->function->op, transfer, &args, rank);
}

void ct_nccl_enter_signal(const struct ct_wrapped *call, int peer, void *comm, void *stream)
{
    ct_nccl_comm_use(ct_nccl_library(call->real), comm);
    enter_on_stream(call, &(struct ct_args){.object = (uintptr_t)comm, .peer = peer, .stream = (uintptr_t)stream},
                    stream);
}

/* A communicator that is being aborted may be in any state. Its address may be reused as soon as it is gone. */
void ct_nccl_enter_destroy(const struct ct_wrapped *call, void *comm, bool may_ask)
{
    ct_nccl_comm_use(may_ask ? ct_nccl_library(call->real) : NULL, comm);
    ct_wrapped_enter(call, words_on(comm, 0));
    ct_nccl_comm_forget(comm);
}

void ct_nccl_enter_poll(struct ct_wrapped *call, void *comm)
{
    call->kept[0] = ct_poll_defer();
    if (!call->kept[0])
        ct_wrapped_enter(call, words_on(comm, 0));
}

/* Programs spin on this while they wait for a stream. A watchdog's occasional look is no wait, and stays a call. */
static bool is_spinning(void)
{
    static CT_THREAD_LOCAL uint64_t last_time, streak;
    uint64_t now = ct_clock_monotonic_ns();
    streak = now - last_time < SPIN_MAX_GAP_NS ? streak + 1 : 0;
    last_time = now;
    return streak >= SPIN_MIN_CALLS;
}

void ct_nccl_leave_poll(const struct ct_wrapped *call, void *comm, const int *state, int result)
{
    /* Watchdogs poll on threads of their own, where it is not safe to ask NCCL anything more. */
    bool is_healthy = result == CT_NCCL_SUCCESS && !ct_nccl_has_failed(*state);
    if (is_healthy && *state == CT_NCCL_SUCCESS)
        ct_nccl_comms_collect();
    if (is_healthy && (is_spinning() || *state == CT_NCCL_IN_PROGRESS || ct_poll_has_others(call->function))) {
        if (ct_poll_count(call->function, call->site, (uintptr_t)comm))
            ct_wrapped_enter(call, words_on(comm, 0));
        ct_call_leave_counted();
        return;
    }
    if (call->kept[0])
        ct_wrapped_enter(call, words_on(comm, 0));
    ct_nccl_leave(result);
}

void ct_nccl_leave_group(int result)
{
    ct_nccl_comms_collect();
    ct_nccl_leave(result);
}

void ct_nccl_leave(int result)
{
    ct_nccl_ticket_close();
    if (ct_nccl_has_failed(result))
        ct_call_leave_with(CT_DETAIL_FAILED, (struct ct_words){{(uint64_t)result}});
    else
        ct_call_leave();
}
