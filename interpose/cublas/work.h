/* What a BLAS operation has to compute and move, by its definition and whatever the algorithm.
 * Each function stands for all operations of that shape. Negative sizes count as 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/format/args.h"

/* Values of cudaDataType. */
enum ct_cuda_type {
    CT_CUDA_UNKNOWN = -1,
    CT_CUDA_R_32F = 0,
    CT_CUDA_R_64F = 1,
    CT_CUDA_R_16F = 2,
    CT_CUDA_R_8I = 3,
    CT_CUDA_C_32F = 4,
    CT_CUDA_C_64F = 5,
    CT_CUDA_C_16F = 6,
    CT_CUDA_C_8I = 7,
    CT_CUDA_R_8U = 8,
    CT_CUDA_R_32I = 10,
    CT_CUDA_R_16BF = 14,
    CT_CUDA_C_16BF = 15,
    CT_CUDA_R_8F_E4M3 = 28,
    CT_CUDA_R_8F_E5M2 = 29,
    CT_CUDA_R_4F_E2M1 = 33,
};

struct ct_blas_work {
    uint64_t m, n, k, batch;
    uint64_t multiplications, additions;
    uint64_t inputs;      /* elements that are only read */
    uint64_t results;     /* elements that are written; twice, where the operation must also read them */
    bool has_real_factor; /* even if the elements are complex */
};

/* Leaves the stream and the flags to the caller. */
struct ct_blas_args ct_blas_describe(const struct ct_blas_work *work, int input_type, int result_type);

struct ct_blas_work ct_blas_by_real(struct ct_blas_work work);
struct ct_blas_work ct_blas_batch(struct ct_blas_work work, int64_t count);

struct ct_blas_work ct_blas_amax(int64_t n);
struct ct_blas_work ct_blas_asum(int64_t n);
struct ct_blas_work ct_blas_nrm2(int64_t n);
struct ct_blas_work ct_blas_axpy(int64_t n);
struct ct_blas_work ct_blas_copy(int64_t n);
struct ct_blas_work ct_blas_swap(int64_t n);
struct ct_blas_work ct_blas_dot(int64_t n);
struct ct_blas_work ct_blas_scal(int64_t n);
struct ct_blas_work ct_blas_rot(int64_t n);

/* `diagonals` are those on one side of the main one; n or more for a full matrix. */
struct ct_blas_work ct_blas_gemv(int64_t m, int64_t n);
struct ct_blas_work ct_blas_gbmv(int64_t m, int64_t n, int64_t below, int64_t above);
struct ct_blas_work ct_blas_symv(int64_t n, int64_t diagonals);
struct ct_blas_work ct_blas_trmv(int64_t n, int64_t diagonals);
struct ct_blas_work ct_blas_ger(int64_t m, int64_t n);
struct ct_blas_work ct_blas_syr(int64_t n, unsigned vector_count);

struct ct_blas_work ct_blas_gemm(int64_t m, int64_t n, int64_t k);
struct ct_blas_work ct_blas_symm(int side, int64_t m, int64_t n);
struct ct_blas_work ct_blas_syrk(int64_t n, int64_t k, unsigned operands, unsigned product_count);
struct ct_blas_work ct_blas_trmm(int side, int64_t m, int64_t n);
struct ct_blas_work ct_blas_geam(int64_t m, int64_t n);
struct ct_blas_work ct_blas_dgmm(int side, int64_t m, int64_t n);

/* Batches of products, from arrays of integers of `width` bytes. The sizes in the result are the first group's. */
struct ct_blas_work ct_blas_groups(const void *m, const void *n, const void *k, const void *batches, int64_t count,
                                   size_t width);
