/* The ring shift: each thread block fills its part of a buffer and puts that part to the next PE. */
#include "kernels/shift.h"

#include <nvshmem.h>
#include <nvshmemx.h>

static constexpr unsigned threads = 256;
static constexpr size_t elements_per_block = 4096;

static __global__ void fill_and_shift(size_t count, float *send, float *receive)
{
    size_t first = blockIdx.x * elements_per_block;
    size_t length = min(elements_per_block, count - first);
    int pe = nvshmem_my_pe();

    for (size_t i = threadIdx.x; i < length; i += blockDim.x)
        send[first + i] = static_cast<float>(pe);
    __syncthreads();
    nvshmemx_float_put_block(receive + first, send + first, length, (pe + 1) % nvshmem_n_pes());
}

cudaError_t ct_gpu_shift(cudaStream_t stream, size_t count, float *send, float *receive)
{
    auto blocks = static_cast<unsigned>((count + elements_per_block - 1) / elements_per_block);
    fill_and_shift<<<blocks, threads, 0, stream>>>(count, send, receive);
    return cudaGetLastError();
}
