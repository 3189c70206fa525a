/* A kernel that never ends, to hold up a stream. */
#include <cuda_runtime.h>

static __global__ void spin(volatile const int *stop)
{
    while (*stop == 0)
        __nanosleep(1000000);
}

extern "C" void spin_for_ever(cudaStream_t on)
{
    int *stop = nullptr;
    cudaMalloc(&stop, sizeof *stop);
    cudaMemsetAsync(stop, 0, sizeof *stop, on);
    spin<<<1, 1, 0, on>>>(stop);
}
