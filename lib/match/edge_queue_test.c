#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/array.h"
#include "lib/match/edge_queue.h"

#define CALLS 100000
#define CALL_NS 1000

static const struct ct_region function = {.name = "wait"};

static void expect_next(void *context, const struct ct_edge *edge)
{
    int64_t *call = context;
    assert_int_equal(edge->call_begin, *call * CALL_NS);
    assert_int_equal(edge->end, *call * CALL_NS + 300);
    ++*call;
}

static void count(void *context, const struct ct_edge *edge)
{
    (void)edge;
    ++*(int64_t *)context;
}

static void add(struct ct_edge_queue *queue, uint32_t process, int64_t begin, int64_t end)
{
    ct_edge_queue_add(queue, &(struct ct_edge){begin, end, begin, {process, 0}, .place.function = &function}, 1);
}

/* Each call has three edges, and those of a thousand calls come in any order. */
static void the_longest_edge_of_each_call_is_delivered_in_order(void **state)
{
    (void)state;
    int64_t delivered = 0;
    struct ct_edge_queue queue = {expect_next, &delivered, .patience = SIZE_MAX};
    for (int64_t i = 0; i < (int64_t)3 * CALLS; i++) {
        int64_t shuffled = i / 3000 * 3000 + i * 7 % 3000, begin = shuffled / 3 * CALL_NS;
        add(&queue, 0, begin, begin + (shuffled % 3 + 1) * 100);
        ct_edge_queue_release(&queue, i / 3000 * 1000 * CALL_NS, INT64_MAX);
        assert_in_range(arrlenu(queue.edges), 0, 10000);
    }
    ct_edge_queue_close(&queue);
    assert_int_equal(delivered, CALLS);
    assert_int_equal(queue.late, 0);
}

/* Process 1 is in one call from time 0 on, which holds the watermark there. */
static uint64_t late_edges(int64_t end_of_its_wait)
{
    int64_t delivered = 0;
    struct ct_edge_queue queue = {count, &delivered, .patience = 5000};
    for (int64_t call = 1; call <= CALLS; call++) {
        add(&queue, 0, call * CALL_NS, call * CALL_NS + 300);
        ct_edge_queue_release(&queue, 0, call * CALL_NS);
        assert_in_range(arrlenu(queue.edges), 0, 40000);
    }
    add(&queue, 1, 0, end_of_its_wait);
    ct_edge_queue_close(&queue);
    assert_int_equal(delivered, CALLS + 1);
    return queue.late;
}

static void a_call_that_stays_open_costs_no_memory_unless_its_wait_ended_early(void **state)
{
    (void)state;
    assert_int_equal(late_edges((int64_t)(CALLS + 1) * CALL_NS), 0);
    assert_int_equal(late_edges((int64_t)10 * CALL_NS), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_edge_of_each_call_is_delivered_in_order),
        cmocka_unit_test(a_call_that_stays_open_costs_no_memory_unless_its_wait_ended_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
