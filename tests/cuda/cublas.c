/* The stand-in for cuBLAS and cuBLASLt. */
#include <string.h>

#include "tests/cuda/standin.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
    INVALID_VALUE = 7
};

int cublasGetProperty(int which, int *value)
{
    *value = (int[]){13, 1, 0}[which];
    return 0;
}

int cublasCreate_v2(uintptr_t *handle)
{
    void *workspace = NULL;
    *handle = 2;
    return cudaMalloc(&workspace, 1 << 20);
}

int cublasGetStream_v2(uintptr_t handle, uintptr_t *stream)
{
    *stream = handle - 1;
    return 0;
}

static int launch(const char *kernel, uintptr_t stream, bool is_valid)
{
    if (is_valid)
        standin_launch(kernel, stream);
    return is_valid ? 0 : INVALID_VALUE;
}

int cublasDaxpy_v2(uintptr_t handle, int n, void *alpha, void *x, int incx, void *y, int incy)
{
    return launch("_Z4axpyPd", handle - 1, incy == 1);
}

int cublasDaxpy_v2_64(uintptr_t handle, int64_t n, void *alpha, void *x, int64_t incx, void *y, int64_t incy)
{
    return launch("_Z4axpyPd", handle - 1, incy == 1);
}

int cublasGemmStridedBatchedEx(uintptr_t handle, int transa, int transb, int m, int n, int k, void *alpha, void *a,
                               int a_type, int lda, long long stride_a, void *b, int b_type, int ldb,
                               long long stride_b, void *beta, void *c, int c_type, int ldc, long long stride_c,
                               int batch, int compute_type, int algorithm)
{
    if (algorithm != -1 || stride_c != 1LL << 40)
        return INVALID_VALUE;
    return cublasLtMatmul(NULL, NULL, alpha, a, NULL, b, NULL, beta, c, NULL, c, NULL, NULL, NULL, 0, handle - 1);
}

int cublasLtMatmul(void *handle, void *operation, void *alpha, void *a, const struct standin_layout *a_layout, void *b,
                   void *b_layout, void *beta, void *c, void *c_layout, void *d, const struct standin_layout *d_layout,
                   void *algorithm, void *workspace, size_t workspace_bytes, uintptr_t stream)
{
    return launch("gemm", stream, true);
}

int cublasLtMatrixLayoutGetAttribute(const struct standin_layout *layout, int attribute, void *value, size_t size,
                                     size_t *written)
{
    const void *fields[] = {[0] = &layout->type,
                            [2] = &layout->rows,
                            [3] = &layout->columns,
                            [5] = &layout->batch,
                            [8] = &layout->batch_mode};
    memcpy(value, fields[attribute], size);
    return 0;
}
