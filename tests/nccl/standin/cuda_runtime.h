/* As much of CUDA as the NCCL tests use. A stream is a thread, NULL is the current device's default one, and a graph is
 * a list of what was queued. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef int cudaError_t;
typedef struct stream *cudaStream_t;
typedef struct work *cudaGraph_t, *cudaGraphExec_t;

enum {
    cudaStreamCaptureModeThreadLocal = 1,
    cudaStreamNonBlocking = 1,
};

cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaMalloc(void **memory, size_t size);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, void (*function)(void *), void *argument);
int cuStreamIsCapturing(cudaStream_t stream, int *status);

/* Work that CUPTI sees, and that lasts while `function` runs. */
void standin_launch_kernel(cudaStream_t stream, const char *name, void (*function)(void *), void *argument);
void standin_launch_copy(cudaStream_t stream, size_t bytes, void (*function)(void *), void *argument);

/* Between the two halves of the driver. */
void standin_await(cudaStream_t stream);
void standin_tell_of_capture(bool begins);
