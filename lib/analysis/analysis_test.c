/* The bounded structures, against plain models that keep everything. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/analysis/waits/critical_path.h"
#include "lib/base/array.h"
#include "lib/base/histogram.h"
#include "lib/base/intervals.h"

#define PROCESSES 12

static uint32_t below(uint32_t limit)
{
    static unsigned short seed[3] = {1, 2, 3};
    return (uint32_t)nrand48(seed) % limit;
}

static void intervals_counts_each_moment_once(void **state)
{
    (void)state;
    static bool covered[20100];
    struct ct_intervals intervals = {0};
    for (int round = 0; round < 2000; round++) {
        int64_t begin = below(20000);
        int64_t end = begin + below(round % 50 ? 10 : 100);
        int64_t fresh = 0;
        for (int64_t time = begin; time < end; time++) {
            fresh += !covered[time];
            covered[time] = true;
        }
        assert_int_equal(ct_intervals_add(&intervals, begin, end, SIZE_MAX), fresh);
    }
    for (size_t time = 0; time < CT_LENGTH(covered); time++)
        assert_int_equal(ct_intervals_contains(&intervals, (int64_t)time), covered[time]);
    ct_intervals_free(&intervals);
}

static void percentiles_keep_their_precision_at_every_scale(void **state)
{
    (void)state;
    for (int64_t value = 1; value < INT64_MAX / 4; value += value / 7 + 1) {
        struct ct_histogram histogram = {0};
        ct_histogram_add(&histogram, value, 3);
        ct_histogram_add(&histogram, INT64_MAX, 1);
        ct_histogram_add(&histogram, 0, 1);
        assert_in_range(llabs(ct_histogram_percentile(&histogram, 50) - value), 0, value / 64);
        ct_histogram_free(&histogram);
    }
}

/* The model copies a whole path at each wait. There are enough waits for the tree to be pruned several times. */
static void critical_path_survives_pruning(void **state)
{
    (void)state;
    int64_t model[PROCESSES][PROCESSES] = {0};
    int64_t reached[PROCESSES] = {0};
    struct ct_critical_path path = {0};
    for (int i = 0; i < PROCESSES; i++)
        ct_critical_path_add_process(&path, 0);

    int64_t time = 0;
    for (int round = 0; round < 300000; round++) {
        uint32_t group = below(3) * PROCESSES / 3;
        uint32_t waiter = group + below(PROCESSES / 3);
        uint32_t partner = round % 90000 ? group + below(PROCESSES / 3) : below(PROCESSES);
        time += below(5);
        ct_critical_path_join(&path, waiter, partner, time);
        model[partner][partner] += time - reached[partner];
        memmove(model[waiter], model[partner], sizeof model[waiter]);
        reached[waiter] = reached[partner] = time;
    }
    for (uint32_t last = 0; last < PROCESSES; last++) {
        int64_t ns[PROCESSES] = {0};
        ct_critical_path_sum(&path, last, time, ns);
        model[last][last] += time - reached[last];
        assert_memory_equal(ns, model[last], sizeof ns);
    }
    ct_critical_path_close(&path);
}

static void quantiles_are_those_of_the_sorted_values(void **state)
{
    (void)state;
    for (int round = 0; round < 3000; round++) {
        double values[200], sorted[200], share = below(101) / 100.0;
        size_t count = 1 + below(200);
        for (size_t i = 0; i < count; i++)
            sorted[i] = values[i] = below(round % 2 ? 4 : 1000);
        qsort(sorted, count, sizeof *sorted, ct_quantile_compare);
        assert_true(ct_quantile_in_place(values, count, share) == sorted[(size_t)(share * (double)(count - 1))]);
        qsort(values, count, sizeof *values, ct_quantile_compare);
        assert_memory_equal(values, sorted, count * sizeof *values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_counts_each_moment_once),
        cmocka_unit_test(percentiles_keep_their_precision_at_every_scale),
        cmocka_unit_test(quantiles_are_those_of_the_sorted_values),
        cmocka_unit_test(critical_path_survives_pruning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
