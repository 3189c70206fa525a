/* The element-wise kernels: one thread for each element. */
#include "kernels/gpu.h"

static constexpr unsigned threads = 256;

static unsigned blocks_for(size_t count)
{
    return static_cast<unsigned>((count + threads - 1) / threads);
}

static __device__ size_t element_index()
{
    return static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__global__ void fill_buffer(float value, size_t count, float *buffer)
{
    size_t i = element_index();
    if (i < count)
        buffer[i] = value;
}

__global__ void square_roots(const double *values, size_t count, double *roots)
{
    size_t i = element_index();
    if (i < count)
        roots[i] = sqrt(values[i]);
}

cudaError_t ct_gpu_fill(cudaStream_t stream, float value, size_t count, float *buffer)
{
    fill_buffer<<<blocks_for(count), threads, 0, stream>>>(value, count, buffer);
    return cudaGetLastError();
}

cudaError_t ct_gpu_sqrt(cudaStream_t stream, const double *values, size_t count, double *roots)
{
    square_roots<<<blocks_for(count), threads, 0, stream>>>(values, count, roots);
    return cudaGetLastError();
}
