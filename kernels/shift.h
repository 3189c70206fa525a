/* Launches the kernel that sends from inside the GPU. */
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fills `send` with this PE's number and puts it into `receive` on the next PE. Both are symmetric. */
cudaError_t ct_gpu_shift(cudaStream_t stream, size_t count, float *send, float *receive);

#ifdef __cplusplus
}
#endif
