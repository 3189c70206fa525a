/* Records one-sided transfers, and the calls that open and close their epochs. */
#include "interpose/mpi/buffers.h"
#include "interpose/mpi/define.h"

#define MOST_IN_GROUP 64

static void transfer(const struct ct_mpi_call *call, int64_t count, ct_mpi_handle type, int target,
                     enum ct_reduction reduction, ct_mpi_handle window)
{
    struct ct_args args = ct_mpi_elements(count, type);
    args.object = ct_mpi_handle_value(window);
    args.peer = ct_mpi_peer(target);
    args.reduction = reduction;
    ct_mpi_enter(call, args);
}

/* A transfer is as a message between its two sides, so the side that takes the data needs room for it, and the same
 * types. */
static __attribute__((noinline)) void compare_sides(bool gets, int64_t count, ct_mpi_handle type, int64_t target_count,
                                                    ct_mpi_handle target_type)
{
    uint64_t here = ct_mpi_bytes(ct_mpi_elements(count, type));
    uint64_t there = ct_mpi_bytes(ct_mpi_elements(target_count, target_type));
    uint32_t signature = ct_mpi_type_signature(type);
    uint32_t target_signature = ct_mpi_type_signature(target_type);
    if (here == 0 || there == 0)
        return;
    if (gets ? there > here : here > there)
        ct_call_detail(CT_DETAIL_MISUSE,
                       (struct ct_words){{CT_MISUSE_TRANSFER_SIZE, gets ? there : here, gets ? here : there}});
    else if (here == there && signature != target_signature && signature != CT_SIGNATURE_ANY &&
             target_signature != CT_SIGNATURE_ANY)
        ct_call_detail(CT_DETAIL_MISUSE, (struct ct_words){{CT_MISUSE_TRANSFER_TYPE, signature, target_signature}});
}

CT_INLINE void check_sides(const struct ct_mpi_call *call, const void *origin, int64_t count, ct_mpi_handle type,
                           int target, int64_t target_count, ct_mpi_handle target_type)
{
    bool gets = call->function->op == CT_OP_GET;
    if (ct_mpi_peer(target) == CT_PEER_NONE)
        return;
    /* MPI_BOTTOM is NULL too, but only a derived type can have addresses in it. */
    if (CT_UNLIKELY(origin == NULL) && count > 0 && ct_mpi_elements(count, type).type > CT_TYPE_DERIVED)
        ct_call_detail(CT_DETAIL_MISUSE, (struct ct_words){{CT_MISUSE_NULL_BUFFER}});
    if (count != target_count || ct_mpi_handle_value(type ^ target_type) != 0)
        compare_sides(gets, count, type, target_count, target_type);
    if (ct_mpi_buffers_are_followed())
        ct_mpi_buffer_name(call->function, call->site, origin, count, type, gets);
}

static void leave_transfer(int result, ct_mpi_handle window)
{
    if (ct_mpi_buffers_are_followed())
        ct_mpi_buffer_hold(result == 0 ? ct_mpi_handle_value(window) : 0);
    ct_mpi_leave(result);
}

/* Either the request or the window may finish such a transfer, so its buffer is not followed. */
static void leave_requested(int result, const void *request)
{
    if (ct_mpi_buffers_are_followed())
        ct_mpi_buffer_hold(0);
    ct_mpi_leave_request(result, request);
}

static void release_buffers(ct_mpi_handle window, bool has_entered)
{
    if (ct_mpi_buffers_are_followed())
        ct_mpi_buffers_release(&(uint64_t){ct_mpi_handle_value(window)}, 1, has_entered);
}

static struct ct_args with(ct_mpi_handle window, int32_t peer)
{
    return (struct ct_args){.object = ct_mpi_handle_value(window), .peer = peer};
}

static void lock(const struct ct_mpi_call *call, int kind, int target, ct_mpi_handle window)
{
    struct ct_args args = with(window, ct_mpi_peer(target));
    args.flags = kind == ct_mpi.layout.lock_exclusive ? CT_FLAG_EXCLUSIVE : 0;
    ct_mpi_enter(call, args);
}

/* The call gets an operation for each member of the group. If that is empty or large, it gets one for all ranks. */
static void open_epoch(const struct ct_mpi_call *call, ct_mpi_handle group, ct_mpi_handle window)
{
    const struct ct_mpi_object *object = ct_mpi_registry_find(ct_mpi_handle_value(window));
    struct ct_mpi_members members;
    if (object == NULL || !ct_mpi_read_members(group, MOST_IN_GROUP, &members)) {
        ct_mpi_enter(call, with(window, CT_PEER_ANY));
        return;
    }
    for (const struct ct_mpi_run *run = members.runs; run != members.runs + members.run_count; run++) {
        for (int i = 0; i < run->count; i++) {
            int position = ct_mpi_members_find(&object->local, run->first + i * run->step);
            struct ct_args args = with(window, position >= 0 ? position : CT_PEER_ANY);
            struct ct_words further = ct_args_pack(args);
            further.at[CT_WORD_COUNT - 1] = call->function->op;
            if (run == members.runs && i == 0)
                ct_mpi_enter(call, args);
            else
                ct_call_detail(CT_DETAIL_OPERATION, further);
        }
    }
    ct_mpi_members_free(&members);
}

#define CT_MPI_TABLE "interpose/mpi/rma.def"
#include "interpose/mpi/wrapper.h"
