/* Checks the counts of operations and bytes against textbook figures, and bands against counting. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "interpose/cublas/work.h"

#define assert_work(work, type, flop_count, byte_count)                                                                \
    do {                                                                                                               \
        struct ct_blas_work described = (work);                                                                        \
        assert_int_equal(ct_blas_describe(&described, type, type).flops, flop_count);                                  \
        assert_int_equal(ct_blas_describe(&described, type, type).bytes, byte_count);                                  \
    } while (0)

static void vectors(void **state)
{
    (void)state;
    assert_work(ct_blas_axpy(100), CT_CUDA_R_64F, 200, 2400);
    assert_work(ct_blas_axpy(100), CT_CUDA_C_32F, 800, 2400);
    assert_work(ct_blas_dot(100), CT_CUDA_R_16F, 200, 400);
    assert_work(ct_blas_nrm2(100), CT_CUDA_C_64F, 400, 1600);
    assert_work(ct_blas_scal(100), CT_CUDA_C_32F, 600, 1600);
    assert_work(ct_blas_by_real(ct_blas_scal(100)), CT_CUDA_C_32F, 200, 1600);
    assert_work(ct_blas_axpy(-5), CT_CUDA_R_64F, 0, 0);
}

static void matrices(void **state)
{
    (void)state;
    assert_work(ct_blas_gemv(3, 5), CT_CUDA_R_8I, 30, 23);
    assert_work(ct_blas_symv(4, 4), CT_CUDA_R_8I, 32, 18);
    assert_work(ct_blas_trmv(4, 4), CT_CUDA_R_8I, 16, 18);
    assert_work(ct_blas_gemm(2, 3, 5), CT_CUDA_R_32F, 60, 124);
    assert_work(ct_blas_batch(ct_blas_gemm(2, 3, 5), 10), CT_CUDA_C_64F, 2400, 4960);
    assert_work(ct_blas_gemm(2, 4, 8), CT_CUDA_R_4F_E2M1, 128, 28);
    assert_work(ct_blas_syrk(4, 10, 1, 1), CT_CUDA_R_8I, 200, 50);
    assert_work(ct_blas_trmm(0, 4, 10), CT_CUDA_R_8I, 160, 90);
    assert_work(ct_blas_trmm(1, 4, 10), CT_CUDA_R_8I, 400, 135);
    assert_work(ct_blas_gemm(2, 3, 5), 999, 60, 0);
}

static void groups(void **state)
{
    (void)state;
    const int sizes[] = {2, 10};
    const int64_t wide[] = {2, 10};
    assert_work(ct_blas_groups(sizes, sizes, sizes, sizes, 2, sizeof *sizes), CT_CUDA_R_8I, 20032, 3024);
    assert_int_equal(ct_blas_groups(wide, wide, wide, wide, 2, sizeof *wide).batch, 12);
    assert_int_equal(ct_blas_groups(wide, wide, wide, wide, 2, sizeof *wide).m, 2);
    assert_int_equal(ct_blas_groups(NULL, wide, wide, wide, 2, sizeof *wide).batch, 0);
}

static void bands(void **state)
{
    (void)state;
    for (int code = 0; code < 8 * 8 * 8 * 8; code++) {
        int m = code & 7, n = code >> 3 & 7, below = code >> 6 & 7, above = code >> 9;
        unsigned count = 0;
        for (int i = 0; i < m * n; i++)
            count += i / n - i % n <= below && i % n - i / n <= above;
        assert_int_equal(ct_blas_gbmv(m, n, below, above).multiplications, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(vectors), cmocka_unit_test(matrices), cmocka_unit_test(groups),
                                       cmocka_unit_test(bands)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
