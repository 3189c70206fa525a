/* Records one-sided transfers, and the calls that open and close their epochs. */
#include "interpose/mpi/call.h"

static void transfer(const struct ct_mpi_call *call, int64_t count, ct_mpi_handle type, int target,
                     enum ct_reduction reduction, ct_mpi_handle window)
{
    struct ct_args args = ct_mpi_elements(count, type);
    args.object = ct_mpi_handle_value(window);
    args.peer = ct_mpi_peer(target);
    args.reduction = reduction;
    ct_mpi_enter(call, args);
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

#define CT_MPI_TABLE "interpose/mpi/rma.def"
#include "interpose/mpi/wrapper.h"
