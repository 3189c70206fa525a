/* Stand-ins for the CUDA driver, CUPTI and cuBLAS. They behave as the real ones were seen to, with a GPU on which work
 * finishes at once unless its stream is held. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

/* Streams are small numbers. */
#define STANDIN_STREAMS 8

struct standin_work {
    enum ct_cupti_kind kind;
    uintptr_t stream;
    uint32_t correlation;
    uint64_t node;
    const char *name; /* of a kernel */
    uint64_t bytes;
    uint8_t direction; /* CUPTI's kind of copy or of counter */
};

/* How the driver tells CUPTI. */
struct standin_tool {
    void (*callback)(uint32_t domain, uint32_t id, const void *details);
    void (*work)(const struct standin_work *work);
};
extern struct standin_tool standin_tool;

/* The names of the functions with callbacks, by domain and id; NULL past the last. */
const char *standin_function_name(uint32_t domain, uint32_t id);

/* While a stream is held, its work stays unfinished. */
extern _Atomic bool standin_held[STANDIN_STREAMS];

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

int cuptiSubscribe(void **subscriber, ct_cupti_callback_fn *callback, void *data);
int cuptiActivityRegisterCallbacks(ct_cupti_request_fn *request, ct_cupti_complete_fn *complete);
int cuptiActivityEnable(uint32_t kind);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, struct ct_cupti_record **record);
