/* Waits on the host, and the ends of jobs. */
#include <stb/stb_ds.h>

#include "lib/analysis/hang/fixture.h"

#define LATER 60000

static void expect(uint64_t time, enum ct_process_state state, const char *answer)
{
    assert_string_equal(answer_of(analyze(time, state)), answer);
}

static void expect_live(const char *answer)
{
    expect(LATER, CT_PROCESS_RUNNING, answer);
}

static void begin_with_all_but(int size, int absent, enum function function)
{
    begin_job(size);
    for (int rank = 0; rank < size; rank++) {
        if (rank != absent)
            enter(rank, function, on(WORLD, 8));
    }
}

static void test_a_late_rank_is_missing_only_after_the_patience(void **state)
{
    (void)state;
    begin_with_all_but(4, 2, ALLREDUCE);
    expect(1900, CT_PROCESS_RUNNING, "running");
    begin_with_all_but(4, 2, ALLREDUCE);
    const struct ct_hang *hang = analyze(2100, CT_PROCESS_RUNNING);
    assert_string_equal(answer_of(hang), "missing 2");
    assert_false(hang->findings->certain);
}

static void test_a_pause_that_the_rank_has_made_before_is_no_hang(void **state)
{
    (void)state;
    for (uint64_t pause = 15000; pause <= 25000; pause += 10000) {
        begin_job(2);
        for (int rank = 0; rank < 2; rank++) {
            call(rank, BARRIER, on(WORLD, 0));
            idle_until(rank, 10000);
            call(rank, BARRIER, on(WORLD, 0));
        }
        enter(0, BARRIER, on(WORLD, 0));
        expect(10000 + pause, CT_PROCESS_RUNNING, pause < 20000 ? "running" : "missing 1");
    }
}

static void test_ranks_that_still_communicate_or_are_many_are_not_missing(void **state)
{
    (void)state;
    begin_with_all_but(3, 1, BARRIER);
    idle_until(1, LATER - 10);
    call(1, SEND, with(0, 0));
    expect_live("running");
    begin_job(5);
    enter(0, BARRIER, on(WORLD, 0));
    expect_live("running");
    begin_job(5);
    enter(0, RECV, with(CT_PEER_ANY, CT_TAG_ANY));
    expect_live("running");
}

static void test_the_chain_ends_at_the_first_cause(void **state)
{
    (void)state;
    begin_job(6);
    for (int rank = 0; rank < 3; rank++)
        enter(rank, BARRIER, on(WORLD, 0));
    enter(3, RECV, with(4, 0));
    enter(4, SSEND, with(5, 0));
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_RUNNING);
    assert_string_equal(answer_of(hang), "missing 5");
    assert_int_equal(arrlen(hang->findings->waiting), 5);
}

static void test_ranks_behind_a_cycle_are_not_blamed(void **state)
{
    (void)state;
    begin_job(7);
    for (int rank = 0; rank < 3; rank++)
        enter(rank, BARRIER, on(WORLD, 0));
    for (int rank = 3; rank < 7; rank++)
        enter(rank, RECV, with(rank % 2 == 1 ? rank + 1 : rank - 1, 0));
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_DEAD);
    assert_string_equal(answer_of(hang), "deadlock 3 4 5 6");
    assert_int_equal(hang->findings->cycle_count, 2);
}

static void test_one_way_out_is_enough_for_any_but_not_for_all(void **state)
{
    (void)state;
    for (enum function wait = WAITALL; wait <= WAITANY; wait++) {
        begin_job(3);
        post(0, IRECV, with(1, 0), 11);
        post(0, IRECV, with(2, 0), 12);
        await(0, wait, 11, 12);
        enter(1, RECV, with(0, 0));
        expect_live(wait == WAITALL ? "deadlock 0 1" : "missing 2");
    }
}

static void test_a_message_on_its_way_breaks_the_cycle(void **state)
{
    (void)state;
    for (int tag = 0; tag < 2; tag++) {
        begin_job(2);
        enter(0, RECV, with(CT_PEER_ANY, 1));
        call(1, SEND, with(0, tag));
        enter(1, RECV, with(0, 0));
        const struct ct_hang *hang = analyze(LATER, CT_PROCESS_RUNNING);
        assert_string_equal(answer_of(hang), tag == 0 ? "deadlock 0 1" : "unknown");
        assert_true((hang->findings->stray != NULL) == (tag == 0));
    }
}

static void test_an_ordinary_send_needs_longer_to_count_as_blocked(void **state)
{
    (void)state;
    for (enum function send = SEND; send <= SSEND; send++) {
        begin_job(2);
        enter(0, send, with(1, 0));
        enter(1, send, with(0, 0));
        expect(1000, CT_PROCESS_RUNNING, send == SEND ? "running" : "deadlock 0 1");
    }
}

static void test_polls_with_room_for_work_prove_no_deadlock(void **state)
{
    (void)state;
    for (uint64_t percent = 1; percent < 100; percent += 80) {
        begin_job(2);
        for (int rank = 0; rank < 2; rank++) {
            post(rank, IRECV, with(1 - rank, 0), 11);
            poll_until(rank, 11, LATER, 100000, percent);
        }
        expect_live(percent == 1 ? "unknown" : "deadlock 0 1");
    }
}

static void test_a_cycle_needs_every_thread_to_be_blocked(void **state)
{
    (void)state;
    for (int blocked = 0; blocked < 2; blocked++) {
        begin_job(2);
        enter(1, RECV, with(0, 0));
        if (blocked)
            enter(0, RECV, with(1, 1));
        ct_builder_thread(builder_of(0), 1);
        enter(0, RECV, with(1, 2));
        expect_live(blocked ? "deadlock 0 1" : "unknown");
    }
}

static void test_a_nonblocking_collective_is_awaited_through_its_request(void **state)
{
    (void)state;
    begin_job(3);
    for (int rank = 0; rank < 2; rank++) {
        post(rank, IALLREDUCE, on(WORLD, 8), 11);
        await(rank, WAITALL, 11, 0);
    }
    expect_live("missing 2");
}

static void test_freeing_a_communicator_in_use_is_absence_and_not_freeing_it_is_nothing(void **state)
{
    (void)state;
    begin_job(3);
    enter(0, ALLREDUCE, on(COPY, 8));
    enter(1, ALLREDUCE, on(COPY, 8));
    call(2, COMM_FREE, on(COPY, 0));
    enter(2, FINALIZE, on(0, 0));
    expect_live("missing 2");
    begin_job(2);
    call(0, COMM_FREE, on(COPY, 0));
    for (int rank = 0; rank < 2; rank++)
        call(rank, FINALIZE, on(0, 0));
    expect(10, CT_PROCESS_EXITED, "finished");
}

static void test_only_the_first_mismatch_counts_and_varying_sizes_are_none(void **state)
{
    (void)state;
    begin_job(3);
    for (int rank = 0; rank < 3; rank++) {
        call(rank, GATHERV, on(WORLD, (uint64_t)rank));
        call(rank, ALLREDUCE, on(COPY, rank == 1 ? 4 : 8));
        call(rank, rank == 2 ? BARRIER : BCAST, on(WORLD, 8));
    }
    const struct ct_hang *hang = analyze(10, CT_PROCESS_EXITED);
    assert_string_equal(answer_of(hang), "mismatch 1");
    assert_int_equal(hang->findings->argument, CT_ARGUMENT_COUNT);
}

static void test_a_message_too_large_for_its_receive_is_a_mismatch(void **state)
{
    (void)state;
    for (int is_wildcard = 0; is_wildcard < 2; is_wildcard++) {
        begin_job(3);
        struct ct_args large = with(1, 0);
        large.count = 2;
        call(0, SEND, large);
        enter(0, RECV, with(2, 0));
        enter(1, RECV, with(is_wildcard ? CT_PEER_ANY : 0, 0));
        const struct ct_hang *hang = analyze(10, CT_PROCESS_DEAD);
        assert_string_equal(answer_of(hang), "mismatch 1");
        assert_int_equal(hang->findings->suspects[0], 0);
    }
}

static void test_a_partner_that_makes_no_progress_is_late(void **state)
{
    (void)state;
    begin_job(2);
    post(0, ISEND, with(1, 0), 11);
    enter(1, RECV, with(0, 0));
    expect_live("missing 0");
    /* Rank 0 overlaps the collective with its work, which matters only once rank 1 has come too. */
    for (int has_come = 0; has_come < 2; has_come++) {
        begin_job(3);
        for (int rank = 0; rank < 3; rank++) {
            if (rank != 1 || has_come)
                post(rank, IALLREDUCE, on(WORLD, 8), 11);
            if (rank == 2 || (rank == 1 && has_come))
                await(rank, WAITALL, 11, 0);
        }
        expect_live(has_come ? "missing 0" : "missing 1");
    }
}

static void test_a_slow_loop_of_polls_has_one_verdict_whenever_it_is_asked(void **state)
{
    (void)state;
    for (uint64_t later = 0; later < 3000; later += 700) {
        begin_with_all_but(3, 1, BARRIER);
        post(1, IRECV, with(0, 0), 11);
        poll_until(1, 11, LATER, LATER / 3000, 1);
        const struct ct_hang *hang = analyze(LATER + later, CT_PROCESS_RUNNING);
        assert_string_equal(answer_of(hang), "missing 1");
        assert_int_equal(hang->findings->kind, CT_FINDING_CYCLE);
    }
}

static void test_sizes_are_said_to_agree_only_if_they_were_compared(void **state)
{
    (void)state;
    begin_with_all_but(2, -1, ALLREDUCE);
    assert_true(analyze(LATER, CT_PROCESS_RUNNING)->findings->collective->were_sizes_compared);
    begin_with_all_but(2, -1, GATHERV);
    assert_false(analyze(LATER, CT_PROCESS_RUNNING)->findings->collective->were_sizes_compared);
}

static void test_what_was_not_recorded_accuses_nobody(void **state)
{
    (void)state;
    begin_with_all_but(3, 1, ALLREDUCE);
    drop_journal(1);
    expect_live("unknown");
    begin_with_all_but(3, 1, ALLREDUCE);
    filter_calls(1);
    enter(1, BARRIER, on(WORLD, 0));
    expect_live("unknown");
    begin_job(2);
    drop_journal(1);
    call(0, ALLREDUCE, on(WORLD, 8));
    call(0, FINALIZE, on(0, 0));
    expect(10, CT_PROCESS_EXITED, "finished");
}

static void test_a_death_is_first_only_if_others_clearly_outlive_it(void **state)
{
    (void)state;
    begin_with_all_but(4, 1, ALLREDUCE);
    end_rank(1, 10, CT_PROCESS_DEAD);
    expect(1000, CT_PROCESS_DEAD, "dead 1");
    begin_with_all_but(4, 1, ALLREDUCE);
    end_rank(1, 10, CT_PROCESS_DEAD);
    end_rank(0, 480, CT_PROCESS_DEAD);
    expect(550, CT_PROCESS_DEAD, "dead 1");
    begin_with_all_but(4, 1, ALLREDUCE);
    end_rank(1, 10, CT_PROCESS_SILENT);
    expect(1000, CT_PROCESS_SILENT, "dead");

    begin_with_all_but(4, 1, ALLREDUCE);
    end_rank(1, 10, CT_PROCESS_DEAD);
    const struct ct_hang *hang = analyze(100, CT_PROCESS_DEAD);
    assert_string_equal(answer_of(hang), "dead");
    assert_int_equal(hang->findings->suspects[0], 1);
}

static void test_a_rank_that_resists_the_signal_clears_the_others(void **state)
{
    (void)state;
    begin_job(4);
    for (int rank = 0; rank < 3; rank++)
        end_rank(rank, 10, CT_PROCESS_DEAD);
    expect(1500, CT_PROCESS_DEAD, "dead");
}

static void test_a_rank_that_a_watchdog_kills_is_a_victim(void **state)
{
    (void)state;
    begin_with_all_but(4, 3, ALLREDUCE);
    end_rank(0, LATER - 5000, CT_PROCESS_DEAD);
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_DEAD);
    assert_string_equal(answer_of(hang), "missing 3");
    assert_int_equal(hang->findings[1].kind, CT_FINDING_DEATH);
}

static void test_an_abort_is_the_cause_unless_it_answers_a_death(void **state)
{
    (void)state;
    for (int has_death = 0; has_death < 2; has_death++) {
        begin_job(3);
        if (has_death)
            end_rank(0, 10, CT_PROCESS_DEAD);
        idle_until(2, 1000);
        enter(2, ABORT, on(WORLD, 0));
        expect(1010, CT_PROCESS_DEAD, has_death ? "dead 0" : "dead 2");
    }
}

static void test_a_journal_that_lags_is_no_death(void **state)
{
    (void)state;
    begin_job(3);
    end_rank(2, 10, CT_PROCESS_SILENT);
    for (int rank = 0; rank < 2; rank++) {
        idle_until(rank, LATER - 10);
        call(rank, BARRIER, on(WORLD, 0));
    }
    expect_live("running");
}

static void test_ending_without_exit_after_finalize_is_finished(void **state)
{
    (void)state;
    begin_job(2);
    for (int rank = 0; rank < 2; rank++)
        call(rank, FINALIZE, on(0, 0));
    expect(10, CT_PROCESS_DEAD, "finished");
}

static void test_a_cycle_may_run_through_4096_ranks(void **state)
{
    (void)state;
    begin_job(4096);
    for (int rank = 0; rank < 4096; rank++) {
        call(rank, ALLREDUCE, on(WORLD, 8));
        enter(rank, RECV, with((rank + 1) % 4096, 0));
    }
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_RUNNING);
    assert_int_equal(hang->verdict, CT_HANG_DEADLOCK);
    assert_int_equal(arrlen(hang->findings->culprits), 4096);
    assert_int_equal(arrlen(hang->findings->chain), 4096);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(test_a_late_rank_is_missing_only_after_the_patience),
        JOB_TEST(test_a_pause_that_the_rank_has_made_before_is_no_hang),
        JOB_TEST(test_ranks_that_still_communicate_or_are_many_are_not_missing),
        JOB_TEST(test_the_chain_ends_at_the_first_cause),
        JOB_TEST(test_ranks_behind_a_cycle_are_not_blamed),
        JOB_TEST(test_one_way_out_is_enough_for_any_but_not_for_all),
        JOB_TEST(test_a_message_on_its_way_breaks_the_cycle),
        JOB_TEST(test_an_ordinary_send_needs_longer_to_count_as_blocked),
        JOB_TEST(test_polls_with_room_for_work_prove_no_deadlock),
        JOB_TEST(test_a_cycle_needs_every_thread_to_be_blocked),
        JOB_TEST(test_a_nonblocking_collective_is_awaited_through_its_request),
        JOB_TEST(test_freeing_a_communicator_in_use_is_absence_and_not_freeing_it_is_nothing),
        JOB_TEST(test_only_the_first_mismatch_counts_and_varying_sizes_are_none),
        JOB_TEST(test_a_message_too_large_for_its_receive_is_a_mismatch),
        JOB_TEST(test_a_partner_that_makes_no_progress_is_late),
        JOB_TEST(test_a_slow_loop_of_polls_has_one_verdict_whenever_it_is_asked),
        JOB_TEST(test_sizes_are_said_to_agree_only_if_they_were_compared),
        JOB_TEST(test_what_was_not_recorded_accuses_nobody),
        JOB_TEST(test_a_death_is_first_only_if_others_clearly_outlive_it),
        JOB_TEST(test_a_rank_that_resists_the_signal_clears_the_others),
        JOB_TEST(test_a_rank_that_a_watchdog_kills_is_a_victim),
        JOB_TEST(test_an_abort_is_the_cause_unless_it_answers_a_death),
        JOB_TEST(test_a_journal_that_lags_is_no_death),
        JOB_TEST(test_ending_without_exit_after_finalize_is_finished),
        JOB_TEST(test_a_cycle_may_run_through_4096_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
