/* The element conversions against known bit patterns, and the patterns' promise of exact results. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernels/pattern.h"

static void encodes_known_values(void **state)
{
    (void)state;
    static const struct {
        enum ct_element type;
        double value;
        uint64_t bits;
    } known[] = {
        {CT_ELEMENT_HALF, 1, 0x3c00},        {CT_ELEMENT_HALF, 65504, 0x7bff},
        {CT_ELEMENT_HALF, 0x1p-24, 0x0001},  {CT_ELEMENT_BFLOAT16, 3.140625, 0x4049},
        {CT_ELEMENT_F8E4M3, 448, 0x7e},      {CT_ELEMENT_F8E5M2, 57344, 0x7b},
        {CT_ELEMENT_FLOAT, 1.5, 0x3fc00000}, {CT_ELEMENT_DOUBLE, 0.1, 0x3fb999999999999a},
        {CT_ELEMENT_DOUBLE, 0, 0},           {CT_ELEMENT_INT32, 70000, 70000},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        uint64_t bits = 0;
        ct_element_store(known[i].type, known[i].value, &bits);
        assert_int_equal(bits, known[i].bits);
        assert_true(ct_element_load(known[i].type, &bits) == known[i].value);
    }
}

static void reductions_stay_exact_with_many_ranks(void **state)
{
    (void)state;
    for (int type = 0; type < CT_ELEMENT_COUNT; type++)
        for (int op = 0; op < CT_REDUCE_AVG; op++) {
            struct ct_pattern result;
            ct_pattern_reduced(type, op, 100, &result);
            for (size_t i = 0; i < CT_PATTERN_PERIOD; i++)
                assert_true(result.values[i] <= ldexp(1, ct_element_digits(type)));
        }
}

static void every_damaged_element_is_counted(void **state)
{
    (void)state;
    enum {
        COUNT = 3 * CT_PATTERN_PERIOD + 5
    };
    static float buffer[COUNT];
    struct ct_pattern pattern;
    ct_pattern_random(CT_ELEMENT_FLOAT, 7, &pattern);
    ct_pattern_fill(&pattern, COUNT, buffer);
    assert_int_equal(ct_pattern_count_wrong(&pattern, buffer, COUNT), 0);

    buffer[0] += 1;
    buffer[CT_PATTERN_PERIOD] += 1;
    buffer[COUNT - 1] = NAN;
    assert_int_equal(ct_pattern_count_wrong(&pattern, buffer, COUNT), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encodes_known_values),
        cmocka_unit_test(reductions_stay_exact_with_many_ranks),
        cmocka_unit_test(every_damaged_element_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
