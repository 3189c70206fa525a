/* Which rank ended a job, by what the agent saw of the deaths. */
#include <signal.h>
#include <stb/stb_ds.h>

#include "lib/analysis/hang/fixture.h"

#define RANKS 4
#define LATER 60000

/* Rank 0 waits for rank 1, which is at work and innocent. */
static void begin_with_a_worker(void)
{
    begin_job(RANKS);
    enter(0, RECV, with(1, 0));
}

static void begin_with_all_waiting_for(int late)
{
    begin_job(RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank != late)
            enter(rank, ALLREDUCE, on(WORLD, 8));
    }
}

/* The ranks that still run get the signal at that time. */
static const struct ct_hang *expect(uint64_t time, int signal, const char *answer)
{
    for (int rank = 0; rank < RANKS; rank++) {
        if (builder_of(rank) != NULL)
            end_with(rank, time, signal, 0);
    }
    const struct ct_hang *hang = analyze(time, CT_PROCESS_DEAD);
    assert_string_equal(answer_of(hang), answer);
    return hang;
}

static void test_a_crash_is_named_even_if_the_others_were_reported_dead_first(void **state)
{
    (void)state;
    begin_with_a_worker();
    end_with(2, 101, SIGSEGV, 0);
    assert_null(expect(100, SIGKILL, "dead 2")->findings->suspects);
}

static void test_a_crash_is_named_at_once_while_the_others_live(void **state)
{
    (void)state;
    begin_with_a_worker();
    end_with(2, 100, SIGABRT, 0);
    assert_string_equal(answer_of(analyze(110, CT_PROCESS_RUNNING)), "dead 2");
}

static void test_a_job_that_is_asked_to_stop_has_no_suspect(void **state)
{
    (void)state;
    begin_with_a_worker();
    end_with(1, 90, SIGTERM, 0);
    assert_null(expect(100, SIGTERM, "dead")->findings->suspects);
}

/* As the ranks of Open MPI do when mpirun has been killed. */
static void test_ranks_that_all_quit_with_one_status_keep_the_verdict(void **state)
{
    (void)state;
    for (uint64_t time = 100; time <= LATER; time += LATER - 100) {
        begin_with_all_waiting_for(2);
        for (int rank = 0; rank < RANKS; rank++)
            end_with(rank, time - (rank == 2), 0, 195);
        expect(time, 0, time == LATER ? "missing 2" : "dead");
    }
}

static void test_a_sigkill_is_the_cause_only_if_it_came_before_the_others_were_asked(void **state)
{
    (void)state;
    for (uint64_t time = 95; time <= 105; time += 10) {
        begin_with_a_worker();
        end_with(2, time, SIGKILL, 0);
        expect(100, SIGTERM, time < 100 ? "dead 2" : "dead");
    }
}

static void test_a_failure_that_answers_a_death_is_no_cause(void **state)
{
    (void)state;
    begin_with_all_waiting_for(2);
    end_with(2, 100, SIGKILL, 0);
    end_with(0, 102, SIGABRT, 0);
    expect(150, SIGTERM, "dead 2");
}

static void test_among_equal_kills_one_is_named_only_if_it_was_awaited_and_outlived(void **state)
{
    (void)state;
    for (int first = 1; first <= 2; first++) {
        for (uint64_t lead = 20; lead <= 200; lead *= 10) {
            begin_with_all_waiting_for(2);
            end_with(first, 300 - lead, SIGKILL, 0);
            bool is_named = first == 2 && lead == 200;
            const struct ct_hang_finding *finding = expect(300, SIGKILL, is_named ? "dead 2" : "dead")->findings;
            assert_true(is_named ? !finding->certain : ct_hang_ranks_have(finding->suspects, first));
        }
    }
}

static void test_a_job_that_is_killed_just_as_one_rank_makes_a_new_call_probably_ended_there(void **state)
{
    (void)state;
    for (int is_new = 0; is_new < 2; is_new++) {
        begin_with_a_worker();
        if (!is_new)
            call(2, SEND, with(3, 0));
        idle_until(2, 990);
        enter(2, SEND, with(3, 0));
        expect(1000, SIGKILL, is_new ? "dead 2" : "dead");
    }
}

static void test_a_hung_job_keeps_its_verdict_whichever_rank_is_killed_first(void **state)
{
    (void)state;
    for (int first = 0; first < RANKS; first++) {
        begin_with_all_waiting_for(2);
        end_with(first, LATER - 20, SIGKILL, 0);
        expect(LATER, SIGKILL, "missing 2");
    }
    for (int late = -1; late <= 2; late += 3) {
        begin_with_all_waiting_for(late);
        end_with(0, LATER - 1000, SIGABRT, 0);
        expect(LATER, SIGTERM, late == 2 ? "missing 2" : "unknown");
    }
}

static void test_a_rank_that_is_killed_while_it_waits_for_one_that_has_left_is_a_victim(void **state)
{
    (void)state;
    begin_with_a_worker();
    end_with(0, 20, SIGKILL, 0);
    delay_death(0, 90);
    idle_until(1, 50);
    enter(1, FINALIZE, on(0, 0));
    expect(100, SIGTERM, "missing 1");
}

static void test_a_rank_that_gives_up_polling_is_a_victim(void **state)
{
    (void)state;
    begin_job(RANKS);
    post(0, IRECV, with(1, 0), 11);
    poll_until(0, 11, LATER - 10, 100000, 90);
    enter(0, ABORT, on(WORLD, 0));
    expect(LATER, SIGKILL, "missing 1");
}

static void test_the_rank_whose_argument_was_refused_is_named(void **state)
{
    (void)state;
    begin_with_a_worker();
    enter(2, SEND, with(RANKS, 0));
    assert_int_equal(expect(LATER, SIGKILL, "dead 2")->findings->kind, CT_FINDING_REJECTED);
}

static void test_the_first_exception_counts_and_not_the_first_exit(void **state)
{
    (void)state;
    begin_with_a_worker();
    raise_exception(2, 100, "ValueError");
    raise_exception(3, 200, "RuntimeError");
    end_with(3, 300, 0, 1);
    end_with(2, 400, 0, 1);
    expect(400, SIGTERM, "missing 2");
}

static void test_an_exception_in_every_rank_is_no_finish(void **state)
{
    (void)state;
    begin_job(RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        raise_exception(rank, 100 + (uint64_t)rank, "KeyError");
        end_with(rank, 500, 0, 1);
    }
    expect(500, 0, "dead 0 1 2 3");
}

static void test_a_file_that_stops_is_a_death_only_if_ranks_wait_for_it_in_vain(void **state)
{
    (void)state;
    static const char *const answers[] = {"unknown", "dead 1", "running"};
    for (size_t progress = 0; progress < CT_LENGTH(answers); progress++) {
        begin_job(2);
        end_rank(1, 10, CT_PROCESS_SILENT);
        if (progress >= 1)
            enter(0, RECV, with(1, 0));
        idle_until(0, LATER - 10);
        if (progress >= 2)
            leave(0);
        assert_string_equal(answer_of(analyze(LATER, CT_PROCESS_RUNNING)), answers[progress]);
    }
}

static void test_a_rank_that_never_starts_mpi_is_a_suspect(void **state)
{
    (void)state;
    for (uint64_t time = 100; time <= LATER; time += LATER - 100) {
        begin_job(RANKS);
        drop_journal(1);
        for (int rank = 0; rank < RANKS; rank++) {
            if (rank != 1)
                enter(rank, INIT, on(0, 0));
        }
        const int32_t *suspects = expect(time, SIGTERM, "unknown")->findings->suspects;
        assert_true(arrlen(suspects) == 1 && suspects[0] == 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(test_a_crash_is_named_even_if_the_others_were_reported_dead_first),
        JOB_TEST(test_a_crash_is_named_at_once_while_the_others_live),
        JOB_TEST(test_a_job_that_is_asked_to_stop_has_no_suspect),
        JOB_TEST(test_ranks_that_all_quit_with_one_status_keep_the_verdict),
        JOB_TEST(test_a_sigkill_is_the_cause_only_if_it_came_before_the_others_were_asked),
        JOB_TEST(test_a_failure_that_answers_a_death_is_no_cause),
        JOB_TEST(test_among_equal_kills_one_is_named_only_if_it_was_awaited_and_outlived),
        JOB_TEST(test_a_job_that_is_killed_just_as_one_rank_makes_a_new_call_probably_ended_there),
        JOB_TEST(test_a_hung_job_keeps_its_verdict_whichever_rank_is_killed_first),
        JOB_TEST(test_a_rank_that_is_killed_while_it_waits_for_one_that_has_left_is_a_victim),
        JOB_TEST(test_a_rank_that_gives_up_polling_is_a_victim),
        JOB_TEST(test_the_rank_whose_argument_was_refused_is_named),
        JOB_TEST(test_the_first_exception_counts_and_not_the_first_exit),
        JOB_TEST(test_an_exception_in_every_rank_is_no_finish),
        JOB_TEST(test_a_file_that_stops_is_a_death_only_if_ranks_wait_for_it_in_vain),
        JOB_TEST(test_a_rank_that_never_starts_mpi_is_a_suspect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
