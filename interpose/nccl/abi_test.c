/* Compares abi.h and the numbers of types and reductions with the real nccl.h. */
#include <nccl.h>
#include <setjmp.h>
#include <stdarg.h>

#include "interpose/nccl/abi.h"
#include "interpose/nccl/transfer.h"

#include <cmocka.h>

static void layouts_and_constants_agree(void **state)
{
    (void)state;
    const ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    assert_int_equal(config.magic, CT_NCCL_CONFIG_MAGIC);
    assert_int_equal(sizeof(ncclUniqueId), sizeof(struct ct_nccl_id));
    assert_int_equal(ncclInProgress, CT_NCCL_IN_PROGRESS);
    assert_int_equal(ncclSystemError, CT_NCCL_SYSTEM_ERROR);
    assert_int_equal(NCCL_SPLIT_NOCOLOR, CT_NCCL_NO_COLOR);
#if NCCL_VERSION_CODE >= 22700
    assert_int_equal(offsetof(ncclConfig_t, commName), offsetof(struct ct_nccl_config, name));
#endif
}

static void types_and_reductions_agree(void **state)
{
    (void)state;
    static const int types[][3] = {
        {ncclInt8, CT_TYPE_INT8, 1},
        {ncclUint8, CT_TYPE_UINT8, 1},
        {ncclInt32, CT_TYPE_INT32, 4},
        {ncclUint32, CT_TYPE_UINT32, 4},
        {ncclInt64, CT_TYPE_INT64, 8},
        {ncclUint64, CT_TYPE_UINT64, 8},
        {ncclFloat16, CT_TYPE_FLOAT16, 2},
        {ncclFloat32, CT_TYPE_FLOAT32, 4},
        {ncclFloat64, CT_TYPE_FLOAT64, 8},
        {ncclBfloat16, CT_TYPE_BFLOAT16, 2},
#if NCCL_VERSION_CODE >= 22400
        {ncclFloat8e4m3, CT_TYPE_FLOAT8_E4M3, 1},
        {ncclFloat8e5m2, CT_TYPE_FLOAT8_E5M2, 1},
#endif
    };
    static const int reductions[][2] = {{ncclSum, CT_REDUCTION_SUM},     {ncclProd, CT_REDUCTION_PRODUCT},
                                        {ncclMax, CT_REDUCTION_MAX},     {ncclMin, CT_REDUCTION_MIN},
                                        {ncclAvg, CT_REDUCTION_AVERAGE}, {ncclNumOps + 9, CT_REDUCTION_CUSTOM}};
    for (size_t i = 0; i < CT_LENGTH(types); i++) {
        const int *reduction = reductions[i % CT_LENGTH(reductions)];
        const struct ct_args args = ct_nccl_transfer_args(
            CT_OP_ALL_REDUCE, &(struct ct_nccl_transfer){.type = types[i][0], .reduction = reduction[0]}, 0);
        assert_int_equal(args.type, types[i][1]);
        assert_int_equal(args.element_size, types[i][2]);
        assert_int_equal(args.reduction, reduction[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(layouts_and_constants_agree),
                                       cmocka_unit_test(types_and_reductions_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
