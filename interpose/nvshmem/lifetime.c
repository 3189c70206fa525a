/* NVSHMEM's init and finalize. The public ones are inline or in a static library, and all end in these two. */
#include <stddef.h>
#include <xxhash.h>

#include "interpose/core/wrapper.h"
#include "interpose/mpi/registry.h"
#include "interpose/nvshmem/counters.h"
#include "interpose/nvshmem/teams.h"
#include "lib/format/args.h"
#include "lib/gpu/gpu.h"
#include "lib/record/record.h"

enum {
    INIT_WITH_MPI_COMM = 1 << 1,
    INIT_WITH_UNIQUE_ID = 1 << 3,
    UNIQUE_ID_BYTES = 128,
};

/* The start of nvshmemx_init_attr_t. */
struct attributes {
    int version;
    const void *mpi_comm;
    struct {
        int version;
        struct {
            int version;
            const void *id;
        } unique;
    } arguments;
};

struct version {
    int major, minor, patch;
};

/* Both functions are internal, so a later release may add arguments. Passing these words on passes those on too. */
#define SPARE_PARAMETERS uintptr_t spare1, uintptr_t spare2, uintptr_t spare3, uintptr_t spare4
#define SPARE_ARGUMENTS spare1, spare2, spare3, spare4

/* A job can hold several NVSHMEM worlds, each with a unique id or an MPI communicator of its own. */
static uint64_t world_key(unsigned flags, const struct attributes *attributes)
{
    if (attributes != NULL && (flags & INIT_WITH_MPI_COMM) && attributes->mpi_comm != NULL)
        return ct_mpi_comm_key_at(attributes->mpi_comm);
    if (attributes != NULL && (flags & INIT_WITH_UNIQUE_ID) && attributes->arguments.unique.id != NULL)
        return XXH3_64bits(attributes->arguments.unique.id, UNIQUE_ID_BYTES);
    return 0;
}

static void enter(const struct ct_wrapped *call)
{
    ct_gpu_attach();
    ct_wrapped_enter(call, ct_args_pack((struct ct_args){.peer = CT_PEER_NONE}));
}

static void leave_init(const struct ct_wrapped *call, int status, unsigned flags, const struct attributes *attributes)
{
    if (status != 0) {
        ct_call_leave_with(CT_DETAIL_FAILED, (struct ct_words){{(uint32_t)status}});
        return;
    }

    /* Further init calls in one world ignore their attributes. */
    if (ct_nvshmem_world_size() == 0)
        ct_nvshmem_define_world(call->real, world_key(flags, attributes));
    ct_nvshmem_counters_start(call->real);
    if (!ct_nvshmem_counters_exist() && ct_record_wants(CT_LIBRARY_NVSHMEM))
        ct_record_limitation("NVSHMEM puts and gets that start inside kernels are not in the trace. To count them, "
                             "compile with nvcc -include commtrace/nvshmem_count.h");
    ct_call_leave();
}

/* The last finalize waits for every kernel, so the counts are complete only after it. */
static void leave_finalize(const struct ct_wrapped *call)
{
    ct_nvshmem_counters_report();
    if (!ct_nvshmem_is_ready(call->real))
        ct_nvshmem_counters_stop();
    ct_nvshmem_forget_ended_world(call->real);
    ct_call_leave();
}

CT_SYMBOL(nvshmemid_hostlib_init_attr, CT_LIBRARY_NVSHMEM, CT_OP_INIT, 0);
CT_WRAPPER(int, nvshmemid_hostlib_init_attr,
           (int wanted, int *provided, unsigned flags, struct attributes *attributes, struct version version,
            void *callback, SPARE_PARAMETERS),
           (wanted, provided, flags, attributes, version, callback, SPARE_ARGUMENTS), 1, enter(call),
           leave_init(call, result, flags, attributes))

CT_SYMBOL(nvshmemid_hostlib_finalize, CT_LIBRARY_NVSHMEM, CT_OP_FINALIZE, 0);
CT_VOID_WRAPPER(nvshmemid_hostlib_finalize, (void *device_state, void *transport_state, SPARE_PARAMETERS),
                (device_state, transport_state, SPARE_ARGUMENTS), enter(call), leave_finalize(call))
