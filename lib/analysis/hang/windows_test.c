/* Waits for locks, epochs and values in a window. */
#include "lib/analysis/hang/fixture.h"

#define LATER 60000

static struct ct_args at(int32_t target, uint16_t flags)
{
    return (struct ct_args){
        .object = WINDOW, .peer = target, .flags = flags, .count = 1, .element_size = 4, .type = CT_TYPE_INT32};
}

static const struct ct_hang *expect_live(const char *answer)
{
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_RUNNING);
    assert_string_equal(answer_of(hang), answer);
    return hang;
}

/* The library may wait for the lock in the call that asks for it, or in a later one. */
static void test_a_lock_held_across_a_barrier_is_a_deadlock_of_both_ranks(void **state)
{
    (void)state;
    for (int is_lazy = 0; is_lazy < 2; is_lazy++) {
        begin_job(4);
        call(0, WIN_LOCK, at(3, CT_FLAG_EXCLUSIVE));
        if (is_lazy)
            call(1, WIN_LOCK, at(3, 0));
        enter(1, is_lazy ? WIN_UNLOCK : WIN_LOCK, at(3, 0));
        for (int rank = 0; rank < 4; rank++) {
            if (rank != 1)
                enter(rank, BARRIER, on(WORLD, 0));
        }
        assert_int_equal(expect_live("deadlock 0 1")->findings->lock->process->rank, 0);
    }
}

static void test_only_a_lock_that_is_held_and_conflicts_is_in_the_way(void **state)
{
    (void)state;
    const struct {
        struct ct_args held;
        bool is_released;
        const char *answer;
    } cases[] = {{at(2, CT_FLAG_EXCLUSIVE), false, "missing 0"},
                 {at(2, CT_FLAG_EXCLUSIVE), true, "unknown"},
                 {at(1, CT_FLAG_EXCLUSIVE), false, "unknown"},
                 {at(2, 0), false, "unknown"}};
    for (size_t i = 0; i < CT_LENGTH(cases); i++) {
        begin_job(3);
        call(0, WIN_LOCK, cases[i].held);
        if (cases[i].is_released)
            call(0, WIN_UNLOCK, cases[i].held);
        enter(1, WIN_LOCK, at(2, 0));
        enter(2, RECV, with(1, 0));
        expect_live(cases[i].answer);
    }
}

static void test_locks_taken_in_opposite_order_deadlock(void **state)
{
    (void)state;
    begin_job(2);
    for (int rank = 0; rank < 2; rank++) {
        call(rank, WIN_LOCK, at(rank, CT_FLAG_EXCLUSIVE));
        enter(rank, WIN_LOCK, at(1 - rank, CT_FLAG_EXCLUSIVE));
    }
    expect_live("deadlock 0 1");
}

static void test_a_target_that_never_calls_mpi_is_late(void **state)
{
    (void)state;
    begin_job(3);
    call(0, WIN_LOCK, at(2, 0));
    enter(0, WIN_FLUSH, at(2, 0));
    expect_live("missing 2");
}

static void test_an_epoch_that_nobody_completes_waits_for_the_others(void **state)
{
    (void)state;
    for (int is_blocked = 0; is_blocked < 2; is_blocked++) {
        begin_job(2);
        call(0, WIN_POST, at(CT_PEER_ANY, 0));
        enter(0, WIN_WAIT, at(CT_PEER_ANY, 0));
        if (is_blocked)
            enter(1, BARRIER, on(WORLD, 0));
        expect_live(is_blocked ? "deadlock 0 1" : "missing 1");
    }
}

/* Each rank exposes its window to the next, and accesses that of the one before. Rank 2 stops in the third round. */
static void test_an_epoch_waits_for_the_partner_that_lags(void **state)
{
    (void)state;
    for (int has_posted = 0; has_posted < 2; has_posted++) {
        begin_job(5);
        for (int rank = 0; rank < 4; rank++) {
            for (int round = 0; round < 3; round++) {
                bool stops = round == 2 && rank == 2;
                if (!stops || has_posted)
                    call(rank, WIN_POST, at((rank + 1) % 4, 0));
                if (stops)
                    break;
                enter(rank, WIN_START, at((rank + 3) % 4, 0));
                if (round == 2 && rank == 3 && !has_posted)
                    break;
                leave(rank);
                call(rank, WIN_COMPLETE, at(CT_PEER_ANY, 0));
                enter(rank, WIN_WAIT, at(CT_PEER_ANY, 0));
                if (round < 2 || rank != 1)
                    leave(rank);
            }
        }
        const int32_t *waiting = expect_live("missing 2")->findings->waiting;
        assert_true(ct_hang_ranks_have(waiting, 1));
        assert_int_equal(ct_hang_ranks_have(waiting, 3), !has_posted);
    }
}

static void test_a_rank_that_leaves_its_epoch_open_is_not_cleared_by_the_majority(void **state)
{
    (void)state;
    begin_job(4);
    call(3, WIN_POST, at(2, 0));
    enter(3, WIN_WAIT, at(CT_PEER_ANY, 0));
    call(2, WIN_START, at(3, 0));
    for (int rank = 0; rank < 3; rank++)
        enter(rank, BARRIER, on(WORLD, 0));
    expect_live("deadlock 2 3");
}

/* A rank that adds to a counter is taking work from it. */
static void test_a_loop_that_only_reads_one_value_is_a_wait_wherever_it_is_found(void **state)
{
    (void)state;
    for (int variant = 0; variant < 3; variant++) {
        struct ct_args fetch = at(0, 0);
        fetch.reduction = variant == 2 ? CT_REDUCTION_SUM : CT_REDUCTION_NONE;
        begin_job(3);
        enter(0, BARRIER, on(WORLD, 0));
        enter(2, BARRIER, on(WORLD, 0));
        for (uint64_t time = 0; time < LATER; time += 100) {
            idle_until(1, time);
            call(1, FETCH, fetch);
            call(1, WIN_FLUSH, at(0, 0));
        }
        if (variant == 1)
            enter(1, WIN_FLUSH, at(0, 0));
        expect_live(variant == 2 ? "running" : "missing 1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(test_a_lock_held_across_a_barrier_is_a_deadlock_of_both_ranks),
        JOB_TEST(test_only_a_lock_that_is_held_and_conflicts_is_in_the_way),
        JOB_TEST(test_locks_taken_in_opposite_order_deadlock),
        JOB_TEST(test_a_target_that_never_calls_mpi_is_late),
        JOB_TEST(test_an_epoch_that_nobody_completes_waits_for_the_others),
        JOB_TEST(test_an_epoch_waits_for_the_partner_that_lags),
        JOB_TEST(test_a_rank_that_leaves_its_epoch_open_is_not_cleared_by_the_majority),
        JOB_TEST(test_a_loop_that_only_reads_one_value_is_a_wait_wherever_it_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
