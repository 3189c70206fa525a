/* The exported functions of cuBLAS. */
#include "interpose/cublas/call.h"
#include "interpose/cublas/cublas_types.def"

#define WRAP(symbol, written_as, input, result, parameters, arguments, work)                                           \
    CT_CUBLAS_WRAPPER(symbol, written_as, CT_OP_BLAS, CT_FLAG_ON_STREAM, (void *handle, CT_UNWRAP parameters),         \
                      (handle, CT_UNWRAP arguments), ct_cublas_enter(call, handle, work, input, result))
#define WRAP_TYPED(prefix, input, result, name, ending, ...)                                                           \
    WRAP(SIZED(cublas##prefix##name##ending), SIZED(cublas##prefix##name), CT_CUDA_##input, CT_CUDA_##result,          \
         __VA_ARGS__)
#define CT_BLAS(types, ...) CT_BLAS_##types(WRAP_TYPED, __VA_ARGS__)
#define CT_BLAS_EX(name, ...) WRAP(SIZED(cublas##name), SIZED(cublas##name), __VA_ARGS__)

#define CT_SIZE int
#define SIZED(name) name
#include "interpose/cublas/cublas.def"
#undef CT_SIZE
#undef SIZED

#define CT_SIZE int64_t
#define SIZED(name) name##_64
#include "interpose/cublas/cublas.def"

CT_CUBLAS_WRAPPER(cublasLtMatmul, cublasLtMatmul, CT_OP_BLAS, CT_FLAG_ON_STREAM,
                  (void *handle, void *operation, void *alpha, void *a, void *a_layout, void *b, void *b_layout,
                   void *beta, void *c, void *c_layout, void *d, void *d_layout, void *algorithm, void *workspace,
                   size_t workspace_bytes, void *stream),
                  (handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, algorithm,
                   workspace, workspace_bytes, stream),
                  ct_cublas_enter_matmul(call, a_layout, d_layout, stream))

CT_CUBLAS_WRAPPER(cublasCreate_v2, cublasCreate, CT_OP_OTHER, 0, (void *handle), (handle), ct_cublas_enter_plain(call))
CT_CUBLAS_WRAPPER(cublasDestroy_v2, cublasDestroy, CT_OP_OTHER, 0, (void *handle), (handle),
                  ct_cublas_enter_plain(call))
