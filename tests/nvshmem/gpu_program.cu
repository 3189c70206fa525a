/* Uses the real NVSHMEM from kernels in every scope and form, and from the host. Each PE talks to the next. */
#include <mpi.h>
#include <nvshmem.h>
#include <nvshmemx.h>

#include <cassert>

struct heap {
    int source[1024];
    int target[1024];
    uint64_t flag;
};

/* Two blocks of 8 x 4 x 2 threads, so four warps. */
static __global__ void communicate(heap *h, int pe, int *wrong)
{
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;

    /* 128 + 64 + 128 + 4 + 2 + 2 = 328 puts of 512 + 256 + 768 + 160 + 200 + 24 = 1920 bytes. */
    nvshmem_int_p(&h->target[thread], 1, pe);
    if (thread % 2 == 1)
        nvshmem_int_put_nbi(h->target, h->source, 1, pe);
    nvshmem_putmem(h->target, h->source, thread < 16 ? 12 : 4, pe);
    nvshmemx_put32_warp(h->target, h->source, 10, pe);
    nvshmemx_int_put_nbi_block(h->target, h->source, 25, pe);
    nvshmemx_putmem_signal_block(h->target, h->source, 12, &h->flag, 1, NVSHMEM_SIGNAL_ADD, pe);

    /* 128 + 2 = 130 gets of 512 + 128 = 640 bytes. */
    int index = thread;
    if (nvshmem_int_g(&h->source[index++], pe) != pe || index != thread + 1)
        *wrong = 1;
    nvshmemx_getmem_block(h->target + 512, h->source, 64, pe);
}

static void call_from_host(heap *h, int pe, cudaStream_t stream)
{
    nvshmem_int_put(h->target, h->source, 1000, pe);
    nvshmem_quiet();
    assert(nvshmem_int_g(h->source, pe) == pe);
    nvshmemx_getmem_on_stream(h->target, h->source, 3000, pe, stream);
    nvshmemx_int_put_signal_on_stream(h->target, h->source, 500, &h->flag, 1, NVSHMEM_SIGNAL_ADD, pe, stream);
    nvshmemx_barrier_all_on_stream(stream);
    assert(cudaStreamSynchronize(stream) == cudaSuccess);

    /* NVSHMEM ends the process if PEs that share a GPU try these. */
    if (nvshmem_n_pes() > 1)
        return;
    nvshmem_team_t team;
    assert(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &team) == 0);
    assert(nvshmemx_int_sum_reduce_on_stream(team, h->target, h->source, 256, stream) == 0);
    assert(cudaStreamSynchronize(stream) == cudaSuccess);
    assert(nvshmem_barrier(NVSHMEMX_TEAM_NODE) == 0);
    nvshmem_team_destroy(team);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm comm = MPI_COMM_WORLD;
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    attributes.mpi_comm = &comm;
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attributes);

    /* Choosing the GPU only now leaves the rest of NVSHMEM's set-up to the first allocation. */
    cudaStream_t stream;
    int *wrong;
    assert(cudaSetDevice(0) == cudaSuccess && cudaStreamCreate(&stream) == cudaSuccess);
    assert(cudaMallocHost(&wrong, sizeof *wrong) == cudaSuccess);
    *wrong = 0;
    auto *h = static_cast<heap *>(nvshmem_malloc(sizeof(heap)));
    heap initial = {};
    for (int &value : initial.source)
        value = nvshmem_my_pe();
    assert(cudaMemcpy(h, &initial, sizeof initial, cudaMemcpyHostToDevice) == cudaSuccess);
    assert(cudaDeviceSynchronize() == cudaSuccess);
    nvshmem_barrier_all();

    int pe = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
    call_from_host(h, pe, stream);
    communicate<<<2, dim3(8, 4, 2), 0, stream>>>(h, pe, wrong);
    assert(cudaStreamSynchronize(stream) == cudaSuccess && *wrong == 0);
    nvshmem_free(h);
    nvshmem_finalize();
    MPI_Finalize();
    return 0;
}
