/* Launches the CUDA kernels that need no communication library. `count` is at least 1. */
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t ct_gpu_fill(cudaStream_t stream, float value, size_t count, float *buffer);
cudaError_t ct_gpu_sqrt(cudaStream_t stream, const double *values, size_t count, double *roots);

#ifdef __cplusplus
}
#endif
