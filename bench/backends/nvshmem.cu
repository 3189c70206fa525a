/* The back end for NVSHMEM. Its headers need a C++ compiler. */
#include <mpi.h>
#include <nvshmem_host.h>

#include <cstdlib>
#include <string>

#include "kernels/shift.h"

extern "C" {
#include "bench/backends/cuda.h"
}

static void set_defaults(const ct_backend_setup *setup)
{
    /* Room for NVSHMEM's own use of the heap, on top of the buffers. */
    constexpr size_t margin = size_t{64} << 20;
    setenv("NVSHMEM_SYMMETRIC_SIZE", std::to_string(setup->buffer_bytes + margin).c_str(), 0);
    if (setup->one_host) {
        setenv("NVSHMEM_REMOTE_TRANSPORT", "none", 0);
        setenv("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo", 0);
    }
}

/* NVSHMEM's own MPI bootstrap is built for Open MPI alone. A unique id works with any MPI. */
static bool open_job(const ct_backend_setup *setup, ct_error *error)
{
    set_defaults(setup);
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (setup->rank == 0 && nvshmemx_get_uniqueid(&id) != 0)
        return ct_error_set(error, 0, "nvshmemx_get_uniqueid failed; NVSHMEM_DEBUG=INFO says why");
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);

    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(setup->rank, setup->ranks, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    return ct_cuda_open(setup, error);
}

static bool close_job(ct_error *error)
{
    nvshmem_finalize();
    return ct_cuda_close(error);
}

static bool allocate(size_t bytes, void **buffer, ct_error *error)
{
    *buffer = nvshmem_malloc(bytes);
    return *buffer || ct_error_set(error, 0, "cannot allocate %zu bytes on the symmetric heap; lower -e", bytes);
}

static void release(void *buffer)
{
    nvshmem_free(buffer);
}

static bool wait_for_puts(ct_error *error)
{
    if (!ct_cuda_wait(error))
        return false;
    nvshmem_quiet();
    return true;
}

static bool shift(const ct_backend_message *message, ct_error *error)
{
    cudaError_t status = ct_gpu_shift(ct_cuda_stream, message->count, static_cast<float *>(message->send),
                                      static_cast<float *>(message->receive));
    if (!ct_cuda_check(status, "the shift kernel", error))
        return false;
    nvshmemx_barrier_all_on_stream(ct_cuda_stream);
    return true;
}

const ct_backend ct_backend_module = {
    .count_devices = ct_cuda_count_devices,
    .use_device = ct_cuda_use_device,
    .open = open_job,
    .close = close_job,
    .allocate = allocate,
    .release = release,
    .copy = ct_cuda_copy,
    .wait = wait_for_puts,
    .shift = shift,
};
