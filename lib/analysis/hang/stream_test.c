/* Waits on GPU streams, and across libraries. */
#include <signal.h>
#include <stb/stb_ds.h>

#include "lib/analysis/hang/fixture.h"

#define LATER 60000
#define STREAM 0x500
#define OTHER_STREAM 0x600

static const struct ct_hang *expect_live(const char *answer)
{
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_RUNNING);
    assert_string_equal(answer_of(hang), answer);
    return hang;
}

static void get_stuck(int rank, uint64_t comm, uint64_t stream)
{
    launch(rank, NCCL_ALLREDUCE, on(comm, 8), stream, false);
}

static void synchronize(int rank)
{
    enter(rank, STREAM_SYNC, (struct ct_args){.stream = STREAM});
}

static void test_a_rank_is_missing_from_the_first_of_many_queued(void **state)
{
    (void)state;
    begin_job(3);
    for (int rank = 0; rank < 3; rank++) {
        launch(rank, NCCL_ALLREDUCE, on(DP, 8), STREAM, true);
        for (int i = 0; i < 500 && rank != 1; i++)
            get_stuck(rank, DP, STREAM);
    }
    const struct ct_hang_collective *collective = expect_live("missing 1")->findings->collective;
    assert_int_equal(collective->sequence, 2);
    assert_int_equal(collective->stages[0], CT_STAGE_LAUNCHED);
    assert_int_equal(collective->stages[1], CT_STAGE_ABSENT);
}

static void test_a_stream_that_never_starts_the_kernel_is_named(void **state)
{
    (void)state;
    begin_job(3);
    launch_own_kernel(2, STREAM, false);
    for (int rank = 0; rank < 3; rank++) {
        get_stuck(rank, DP, STREAM);
        synchronize(rank);
    }
    assert_int_equal(expect_live("missing 2")->findings->collective->stages[2], CT_STAGE_QUEUED);
}

static void test_nobody_is_blamed_when_all_have_launched_or_all_compute(void **state)
{
    (void)state;
    for (int computes = 0; computes < 2; computes++) {
        begin_job(2);
        for (int rank = 0; rank < 2; rank++) {
            launch_own_kernel(rank, STREAM, !computes);
            get_stuck(rank, DP, STREAM);
            synchronize(rank);
        }
        expect_live(computes ? "running" : "unknown");
    }
}

static void test_the_last_call_of_a_rank_that_left_grows_old(void **state)
{
    (void)state;
    begin_job(2);
    for (int rank = 0; rank < 2; rank++)
        launch(rank, NCCL_ALLREDUCE, on(DP, 8), STREAM, true);
    end_rank(0, now_of(0) + 1, CT_PROCESS_EXITED);
    synchronize(1);
    assert_true(analyze(LATER, CT_PROCESS_RUNNING)->quiet > (LATER - 1000) * INT64_C(1000000));
}

static void test_a_rank_whose_kernels_still_finish_is_not_missing(void **state)
{
    (void)state;
    begin_job(2);
    get_stuck(0, DP, STREAM);
    idle_until(1, LATER - 3000);
    launch_own_kernel(1, STREAM, true);
    expect_live("running");
}

static void test_order_across_communicators_matters_only_on_one_stream(void **state)
{
    (void)state;
    for (uint64_t second = STREAM; second <= OTHER_STREAM; second += OTHER_STREAM - STREAM) {
        begin_job(3);
        for (int rank = 0; rank < 3; rank++) {
            get_stuck(rank, rank == 0 ? TP : DP, STREAM);
            get_stuck(rank, rank == 0 ? DP : TP, second);
        }
        expect_live(second == STREAM ? "mismatch 0" : "unknown");
    }
}

static void test_a_cycle_through_a_synchronize_is_proved_only_for_that_stream(void **state)
{
    (void)state;
    for (enum function wait = STREAM_SYNC; wait <= EVENT_SYNC; wait++) {
        begin_job(4);
        enter(3, BARRIER, on(WORLD, 0));
        for (int rank = 0; rank < 3; rank++) {
            get_stuck(rank, DP, STREAM);
            enter(rank, wait, (struct ct_args){.stream = wait == STREAM_SYNC ? STREAM : 0});
        }
        expect_live(wait == STREAM_SYNC ? "deadlock 3" : "missing 3");
    }
}

static void test_a_host_that_may_spin_on_its_own_stuck_stream_is_not_called_late(void **state)
{
    (void)state;
    begin_job(2);
    get_stuck(0, DP, STREAM);
    enter(1, BARRIER, on(WORLD, 0));
    expect_live("unknown");
}

/* As in PyTorch, where the host has enqueued the next collective of all ranks on another stream. */
static void test_the_collective_that_blocks_is_named_and_not_a_larger_one_behind_it(void **state)
{
    (void)state;
    begin_job(4);
    for (int rank = 0; rank < 3; rank++) {
        launch(rank, NCCL_RECV, (struct ct_args){.object = TP, .peer = 3, .count = 8, .element_size = 4}, STREAM,
               false);
        get_stuck(rank, DP, OTHER_STREAM);
    }
    assert_string_equal(expect_live("missing 3")->findings->subject->operation.comm->name, "tp");
}

/* The second stream's operation has not been launched, since it waits for an event of the first. */
static void test_ranks_whose_next_stream_has_not_started_are_not_late_themselves(void **state)
{
    (void)state;
    begin_job(3);
    for (int rank = 0; rank < 2; rank++) {
        get_stuck(rank, DP, STREAM);
        launch_own_kernel(rank, OTHER_STREAM, false);
        get_stuck(rank, DP, OTHER_STREAM);
        enter(rank, STREAM_SYNC, (struct ct_args){.stream = OTHER_STREAM});
    }
    assert_int_equal(expect_live("missing 2")->findings->collective->sequence, 1);
}

/* The first operation of rank 1 only seems launched, since the event that it waits for is not recorded. */
static void test_a_kernel_that_never_ends_is_named_by_the_operation_behind_it(void **state)
{
    (void)state;
    begin_job(3);
    launch_own_kernel(1, OTHER_STREAM, false);
    for (int rank = 0; rank < 3; rank++) {
        get_stuck(rank, DP, STREAM);
        get_stuck(rank, DP, OTHER_STREAM);
    }
    expect_live("missing 1");
}

/* As in DDP. The optimizer's kernels of the other ranks are unfinished too, but only wait for the first collective. */
static void test_it_is_still_named_after_a_forced_flush(void **state)
{
    (void)state;
    begin_job(3);
    launch_own_kernel(1, OTHER_STREAM, false);
    for (int rank = 0; rank < 3; rank++) {
        get_stuck(rank, DP, STREAM);
        launch_own_kernel(rank, OTHER_STREAM, false);
        get_stuck(rank, DP, OTHER_STREAM);
        enter(rank, STREAM_SYNC, (struct ct_args){.stream = OTHER_STREAM});
        idle_until(rank, LATER / 2);
        for (uint64_t id = 1; id <= (rank == 1 ? 4 : 3); id++)
            ct_builder_note(builder_of(rank), now_of(rank) * 1000000, CT_NOTE_KERNEL, (uint64_t[]){0, 0, id}, 3, NULL);
    }
    expect_live("missing 1");
}

static struct ct_args message(int32_t peer, uint64_t count)
{
    struct ct_args args = on(DP, count);
    args.peer = peer;
    return args;
}

static void test_receives_ahead_of_their_sends_deadlock(void **state)
{
    (void)state;
    begin_job(2);
    for (int rank = 0; rank < 2; rank++) {
        launch(rank, NCCL_RECV, message(1 - rank, 8), STREAM, false);
        launch(rank, NCCL_SEND, message(1 - rank, 8), STREAM, false);
    }
    expect_live("deadlock 0 1");
}

static void test_a_stream_message_must_have_one_size(void **state)
{
    (void)state;
    begin_job(3);
    launch(0, NCCL_SEND, message(2, 4), STREAM, true);
    launch(2, NCCL_RECV, message(0, 8), STREAM, false);
    expect_live("mismatch 0 2");
}

/* The ranks stand in the call, connecting. When the first are killed, that of another returns with an error. */
static void test_a_call_that_fails_since_a_peer_was_killed_was_still_entered(void **state)
{
    (void)state;
    const uint64_t remote_error = 6;
    for (int failing = 1; failing < 4; failing++) {
        for (int is_absent = 0; is_absent <= (failing != 2); is_absent++) {
            begin_job(4);
            for (int rank = 0; rank < 4; rank++) {
                launch(rank, NCCL_ALLREDUCE, on(DP, 8), STREAM, true);
                if (rank != 2 || !is_absent)
                    enter(rank, NCCL_ALLREDUCE, on(DP, rank == 2 ? 4 : 8));
                if (rank != failing)
                    end_with(rank, LATER - 20, SIGKILL, 0);
            }
            idle_until(failing, LATER - 10);
            ct_builder_detail(builder_of(failing), CT_DETAIL_FAILED, (struct ct_words){{remote_error}});
            leave(failing);
            end_with(failing, LATER - 5, 0, 1);
            assert_string_equal(answer_of(analyze(LATER, CT_PROCESS_DEAD)), is_absent ? "missing 2" : "mismatch 2");
        }
    }
}

/* As PyTorch's watchdog does. The abort makes the kernel end. */
static void test_ranks_that_abort_the_communicator_after_a_timeout_are_victims(void **state)
{
    (void)state;
    begin_job(3);
    for (int rank = 0; rank < 2; rank++) {
        launch(rank, NCCL_ALLREDUCE, on(DP, 8), STREAM, true);
        idle_until(rank, LATER - 9000);
        call(rank, NCCL_ABORT, on(DP, 0));
        end_rank(rank, LATER - 8000, CT_PROCESS_DEAD);
    }
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_DEAD);
    assert_string_equal(answer_of(hang), "missing 2");
    assert_int_equal(hang->findings->collective->stages[0], CT_STAGE_ABORTED);
}

static void test_a_cycle_may_run_through_three_libraries(void **state)
{
    (void)state;
    begin_job(3);
    enter(0, RECV, with(1, 0));
    launch(1, NCCL_RECV, message(2, 8), STREAM, false);
    synchronize(1);
    enter(2, SHMEM_BARRIER, on(TEAM, 0));
    expect_live("deadlock 0 1 2");
}

static void test_a_wait_for_a_value_proves_no_cycle(void **state)
{
    (void)state;
    begin_job(2);
    struct ct_args anyone = on(TEAM, 1);
    anyone.peer = CT_PEER_ANY;
    enter(0, SHMEM_WAIT, anyone);
    enter(1, SHMEM_BARRIER, on(TEAM, 0));
    const struct ct_hang *hang = expect_live("unknown");
    assert_int_equal(arrlen(hang->findings->suspects), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(test_a_rank_is_missing_from_the_first_of_many_queued),
        JOB_TEST(test_a_stream_that_never_starts_the_kernel_is_named),
        JOB_TEST(test_nobody_is_blamed_when_all_have_launched_or_all_compute),
        JOB_TEST(test_the_last_call_of_a_rank_that_left_grows_old),
        JOB_TEST(test_a_rank_whose_kernels_still_finish_is_not_missing),
        JOB_TEST(test_order_across_communicators_matters_only_on_one_stream),
        JOB_TEST(test_a_cycle_through_a_synchronize_is_proved_only_for_that_stream),
        JOB_TEST(test_a_host_that_may_spin_on_its_own_stuck_stream_is_not_called_late),
        JOB_TEST(test_the_collective_that_blocks_is_named_and_not_a_larger_one_behind_it),
        JOB_TEST(test_ranks_whose_next_stream_has_not_started_are_not_late_themselves),
        JOB_TEST(test_a_kernel_that_never_ends_is_named_by_the_operation_behind_it),
        JOB_TEST(test_it_is_still_named_after_a_forced_flush),
        JOB_TEST(test_receives_ahead_of_their_sends_deadlock),
        JOB_TEST(test_a_stream_message_must_have_one_size),
        JOB_TEST(test_a_call_that_fails_since_a_peer_was_killed_was_still_entered),
        JOB_TEST(test_ranks_that_abort_the_communicator_after_a_timeout_are_victims),
        JOB_TEST(test_a_cycle_may_run_through_three_libraries),
        JOB_TEST(test_a_wait_for_a_value_proves_no_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
