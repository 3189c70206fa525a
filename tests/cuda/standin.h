/* Stand-ins for the CUDA driver, CUPTI and cuBLAS. They behave as the real ones were seen to, with a GPU on which work
 * finishes at once unless its stream is held. */
#pragma once

#include "tests/cuda/tool.h"

/* How long a launch takes before its work exists. */
extern unsigned standin_launch_microseconds;

void standin_launch(const char *name, uintptr_t stream);
void standin_queue(struct standin_work work);
void standin_begin_capture(uintptr_t stream);
void standin_instantiate(void);
void standin_replay(uintptr_t stream);

int cuInit(unsigned flags);
int cuCtxGetCurrent(void **context);
int cuStreamIsCapturing(void *stream, int *status);
int cuStreamSynchronize(uintptr_t stream);
int cuProfilerStart(void);
int cuProfilerStop(void);
int cudaMalloc(void **memory, size_t bytes);
int cudaMemcpy(void *to, const void *from, size_t bytes, int direction);
int cudaStreamSynchronize(uintptr_t stream);

/* A handle is its stream plus 1. A layout is a struct standin_layout. */
struct standin_layout {
    int32_t type;
    int64_t rows, columns;
    int32_t batch;
    uint32_t batch_mode;
};
int cublasCreate_v2(uintptr_t *handle);
int cublasDaxpy_v2(uintptr_t handle, int n, void *alpha, void *x, int incx, void *y, int incy);
int cublasDaxpy_v2_64(uintptr_t handle, int64_t n, void *alpha, void *x, int64_t incx, void *y, int64_t incy);
int cublasGemmStridedBatchedEx(uintptr_t handle, int transa, int transb, int m, int n, int k, void *alpha, void *a,
                               int a_type, int lda, long long stride_a, void *b, int b_type, int ldb,
                               long long stride_b, void *beta, void *c, int c_type, int ldc, long long stride_c,
                               int batch, int compute_type, int algorithm);
int cublasLtMatmul(void *handle, void *operation, void *alpha, void *a, const struct standin_layout *a_layout, void *b,
                   void *b_layout, void *beta, void *c, void *c_layout, void *d, const struct standin_layout *d_layout,
                   void *algorithm, void *workspace, size_t workspace_bytes, uintptr_t stream);
