#include "interpose/cublas/work.h"

#include <sys/param.h>

#define SIDE_LEFT 0

struct element {
    uint8_t type; /* enum ct_datatype */
    uint8_t bits;
    bool is_complex;
};

static struct element element_of(int cuda_type)
{
    static const struct element elements[] = {
        [CT_CUDA_R_32F] = {CT_TYPE_FLOAT32, 32, false},
        [CT_CUDA_R_64F] = {CT_TYPE_FLOAT64, 64, false},
        [CT_CUDA_R_16F] = {CT_TYPE_FLOAT16, 16, false},
        [CT_CUDA_R_16BF] = {CT_TYPE_BFLOAT16, 16, false},
        [CT_CUDA_R_8F_E4M3] = {CT_TYPE_FLOAT8_E4M3, 8, false},
        [CT_CUDA_R_8F_E5M2] = {CT_TYPE_FLOAT8_E5M2, 8, false},
        [CT_CUDA_R_4F_E2M1] = {CT_TYPE_DERIVED, 4, false},
        [CT_CUDA_R_8I] = {CT_TYPE_INT8, 8, false},
        [CT_CUDA_R_8U] = {CT_TYPE_UINT8, 8, false},
        [CT_CUDA_R_32I] = {CT_TYPE_INT32, 32, false},
        [CT_CUDA_C_32F] = {CT_TYPE_COMPLEX64, 64, true},
        [CT_CUDA_C_64F] = {CT_TYPE_COMPLEX128, 128, true},
        [CT_CUDA_C_16F] = {CT_TYPE_DERIVED, 32, true},
        [CT_CUDA_C_16BF] = {CT_TYPE_DERIVED, 32, true},
        [CT_CUDA_C_8I] = {CT_TYPE_DERIVED, 16, true},
    };
    return (unsigned)cuda_type < CT_LENGTH(elements) ? elements[cuda_type] : (struct element){0};
}

static uint32_t narrow(uint64_t size)
{
    return (uint32_t)MIN(size, UINT32_MAX);
}

struct ct_blas_args ct_blas_describe(const struct ct_blas_work *work, int input_type, int result_type)
{
    struct element input = element_of(input_type);
    struct element result = element_of(result_type);
    uint64_t flops = work->multiplications + work->additions;
    if (input.is_complex)
        flops = work->multiplications * (work->has_real_factor ? 2 : 6) + work->additions * 2;
    return (struct ct_blas_args){.m = work->m,
                                 .n = narrow(work->n),
                                 .k = narrow(work->k),
                                 .batch = narrow(work->batch),
                                 .type = input.type,
                                 .result_type = result.type,
                                 .flops = flops,
                                 .bytes = (work->inputs * input.bits + work->results * result.bits) / 8};
}

static uint64_t size(int64_t value)
{
    return (uint64_t)MAX(value, 0);
}

static struct ct_blas_work products(uint64_t m, uint64_t n, uint64_t k, uint64_t count, uint64_t inputs,
                                    uint64_t results)
{
    return (struct ct_blas_work){m, n, k, 1, count, count, inputs, results, false};
}

struct ct_blas_work ct_blas_by_real(struct ct_blas_work work)
{
    work.has_real_factor = true;
    return work;
}

struct ct_blas_work ct_blas_batch(struct ct_blas_work work, int64_t count)
{
    work.batch = size(count);
    work.multiplications *= work.batch;
    work.additions *= work.batch;
    work.inputs *= work.batch;
    work.results *= work.batch;
    return work;
}

/* The last four are per element. */
static struct ct_blas_work vectors(int64_t length, unsigned multiplications, unsigned additions, unsigned inputs,
                                   unsigned results)
{
    uint64_t n = size(length);
    return (struct ct_blas_work){n, 0, 0, 1, multiplications * n, additions * n, inputs * n, results * n, false};
}

struct ct_blas_work ct_blas_amax(int64_t n)
{
    return vectors(n, 0, 0, 1, 0);
}

struct ct_blas_work ct_blas_asum(int64_t n)
{
    return vectors(n, 0, 1, 1, 0);
}

struct ct_blas_work ct_blas_nrm2(int64_t n)
{
    return ct_blas_by_real(vectors(n, 1, 1, 1, 0));
}

struct ct_blas_work ct_blas_axpy(int64_t n)
{
    return vectors(n, 1, 1, 1, 2);
}

struct ct_blas_work ct_blas_copy(int64_t n)
{
    return vectors(n, 0, 0, 1, 1);
}

struct ct_blas_work ct_blas_swap(int64_t n)
{
    return vectors(n, 0, 0, 0, 4);
}

struct ct_blas_work ct_blas_dot(int64_t n)
{
    return vectors(n, 1, 1, 2, 0);
}

struct ct_blas_work ct_blas_scal(int64_t n)
{
    return vectors(n, 1, 0, 0, 2);
}

struct ct_blas_work ct_blas_rot(int64_t n)
{
    return vectors(n, 4, 2, 0, 4);
}

/* The elements of a triangle, with its diagonal. */
static uint64_t triangle(uint64_t n)
{
    return n * (n + 1) / 2;
}

/* The elements of a matrix that lie more than `diagonals` above the main diagonal. */
static uint64_t above_band(uint64_t rows, uint64_t columns, uint64_t diagonals)
{
    uint64_t width = columns > diagonals ? columns - diagonals - 1 : 0;
    return triangle(width) - triangle(width > rows ? width - rows : 0);
}

static uint64_t band(uint64_t m, uint64_t n, uint64_t below, uint64_t above)
{
    return m * n - above_band(m, n, above) - above_band(n, m, below);
}

struct ct_blas_work ct_blas_gbmv(int64_t m, int64_t n, int64_t below, int64_t above)
{
    uint64_t elements = band(size(m), size(n), size(below), size(above));
    return products(size(m), size(n), 0, elements, elements + size(n), size(m));
}

struct ct_blas_work ct_blas_gemv(int64_t m, int64_t n)
{
    return ct_blas_gbmv(m, n, m, n);
}

struct ct_blas_work ct_blas_symv(int64_t n, int64_t diagonals)
{
    uint64_t stored = band(size(n), size(n), 0, size(diagonals));
    return products(size(n), size(n), 0, 2 * stored - size(n), stored + size(n), size(n));
}

struct ct_blas_work ct_blas_trmv(int64_t n, int64_t diagonals)
{
    uint64_t stored = band(size(n), size(n), 0, size(diagonals));
    struct ct_blas_work work = products(size(n), size(n), 0, stored, stored, 2 * size(n));
    work.additions -= size(n);
    return work;
}

struct ct_blas_work ct_blas_ger(int64_t m, int64_t n)
{
    return products(size(m), size(n), 0, size(m) * size(n), size(m) + size(n), 2 * size(m) * size(n));
}

struct ct_blas_work ct_blas_syr(int64_t n, unsigned vector_count)
{
    return products(size(n), size(n), 0, vector_count * triangle(size(n)), vector_count * size(n),
                    2 * triangle(size(n)));
}

struct ct_blas_work ct_blas_gemm(int64_t m, int64_t n, int64_t k)
{
    uint64_t results = size(m) * size(n);
    return products(size(m), size(n), size(k), results * size(k), (size(m) + size(n)) * size(k), results);
}

/* The order of the square matrix that stands on one side of an m by n one. */
static uint64_t order(int side, int64_t m, int64_t n)
{
    return size(side == SIDE_LEFT ? m : n);
}

struct ct_blas_work ct_blas_symm(int side, int64_t m, int64_t n)
{
    uint64_t k = order(side, m, n);
    uint64_t results = size(m) * size(n);
    return products(size(m), size(n), k, results * k, triangle(k) + results, results);
}

struct ct_blas_work ct_blas_syrk(int64_t n, int64_t k, unsigned operands, unsigned product_count)
{
    uint64_t results = triangle(size(n));
    return products(size(n), size(n), size(k), product_count * results * size(k), operands * size(n) * size(k),
                    results);
}

struct ct_blas_work ct_blas_trmm(int side, int64_t m, int64_t n)
{
    uint64_t k = order(side, m, n);
    uint64_t results = size(m) * size(n);
    struct ct_blas_work work = products(size(m), size(n), k, results * (k + 1) / 2, triangle(k) + results, results);
    work.additions -= results;
    return work;
}

struct ct_blas_work ct_blas_geam(int64_t m, int64_t n)
{
    uint64_t results = size(m) * size(n);
    return (struct ct_blas_work){size(m), size(n), 0, 1, 2 * results, results, 2 * results, results, false};
}

struct ct_blas_work ct_blas_dgmm(int side, int64_t m, int64_t n)
{
    uint64_t results = size(m) * size(n);
    return (struct ct_blas_work){size(m), size(n), 0, 1, results, 0, results + order(side, m, n), results, false};
}

static int64_t at(const void *array, int64_t index, size_t width)
{
    return width == sizeof(int64_t) ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

struct ct_blas_work ct_blas_groups(const void *m, const void *n, const void *k, const void *batches, int64_t count,
                                   size_t width)
{
    struct ct_blas_work sum = {0};
    if (m == NULL || n == NULL || k == NULL || batches == NULL)
        return sum;
    for (int64_t i = count - 1; i >= 0; i--) {
        struct ct_blas_work group =
            ct_blas_batch(ct_blas_gemm(at(m, i, width), at(n, i, width), at(k, i, width)), at(batches, i, width));
        group.batch += sum.batch;
        group.multiplications += sum.multiplications;
        group.additions += sum.additions;
        group.inputs += sum.inputs;
        group.results += sum.results;
        sum = group;
    }
    return sum;
}
