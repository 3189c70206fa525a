/* Pauses and hangs in a loop of steps that take 0.1 s. */
#include "lib/analysis/hang/fixture.h"

#define RANKS 3
#define LATE 1
#define PAUSE 17000

enum {
    CHECKPOINT_LINE = 10,
    OTHER_LINE,
    NO_SAMPLES
};

static void run_steps(int count)
{
    for (int step = 0; step < count; step++) {
        uint64_t end = now_of(LATE) + 100;
        for (int rank = 0; rank < RANKS; rank++) {
            enter(rank, BARRIER, on(WORLD, 0));
            idle_until(rank, end);
            leave(rank);
        }
    }
}

static void sleep_at(uint64_t line, uint64_t length)
{
    if (line == NO_SAMPLES)
        idle_until(LATE, now_of(LATE) + length);
    else
        stay_until(LATE, now_of(LATE) + length, line, CT_THREAD_SLEEP, 0);
}

static void begin_with_pauses(int count, uint64_t line)
{
    begin_job(RANKS);
    for (int i = 0; i < count; i++) {
        run_steps(20);
        sleep_at(line, PAUSE);
    }
}

/* The others have waited for as long as the late rank has been away. */
static const struct ct_hang *expect(enum ct_process_state state, const char *answer)
{
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank != LATE)
            enter(rank, BARRIER, on(WORLD, 0));
    }
    const struct ct_hang *hang = analyze(now_of(LATE), state);
    assert_string_equal(answer_of(hang), answer);
    return hang;
}

static void test_one_earlier_pause_excuses_no_hang_alive_or_killed(void **state)
{
    (void)state;
    for (enum ct_process_state end = CT_PROCESS_RUNNING; end <= CT_PROCESS_DEAD; end++) {
        for (uint64_t line = OTHER_LINE; line <= NO_SAMPLES; line++) {
            begin_with_pauses(1, line == NO_SAMPLES ? NO_SAMPLES : CHECKPOINT_LINE);
            run_steps(20);
            sleep_at(line, 3000);
            assert_true(expect(end, "missing 1")->is_urgent);
        }
    }
}

static void test_a_pause_at_the_same_line_is_excused_up_to_twice_its_length(void **state)
{
    (void)state;
    for (uint64_t length = PAUSE; length <= 3 * PAUSE; length += 2 * PAUSE) {
        begin_with_pauses(1, CHECKPOINT_LINE);
        run_steps(7);
        sleep_at(CHECKPOINT_LINE, length);
        expect(CT_PROCESS_RUNNING, length == PAUSE ? "running" : "missing 1");
    }
}

static void test_a_regular_pause_is_excused_when_it_is_due_and_looks_no_different(void **state)
{
    (void)state;
    for (int steps = 10; steps <= 20; steps += 10) {
        begin_with_pauses(2, NO_SAMPLES);
        run_steps(steps);
        sleep_at(NO_SAMPLES, 9000);
        expect(CT_PROCESS_RUNNING, steps == 20 ? "running" : "missing 1");
    }
    begin_with_pauses(2, CHECKPOINT_LINE);
    run_steps(20);
    sleep_at(OTHER_LINE, 9000);
    expect(CT_PROCESS_RUNNING, "missing 1");
}

static void compute(uint64_t length, uint64_t lines)
{
    for (uint64_t i = 0; i < length / 200; i++)
        stay_until(LATE, now_of(LATE) + 101, NO_SAMPLES + 1 + i % lines, CT_THREAD_RUNNING, 100);
    stay_until(LATE, now_of(LATE) + length / 2, NO_SAMPLES + 1, CT_THREAD_RUNNING, 100);
}

static void test_a_rank_that_is_seen_to_work_raises_no_alarm_for_a_minute(void **state)
{
    (void)state;
    for (uint64_t length = 9000; length <= 90000; length *= 10) {
        begin_job(RANKS);
        run_steps(20);
        compute(length, 20);
        const struct ct_hang *hang = expect(CT_PROCESS_RUNNING, "missing 1");
        assert_int_equal(hang->ranks[LATE].activity, CT_ACTIVITY_COMPUTING);
        assert_int_equal(hang->is_urgent, length > 60000);

        begin_job(RANKS);
        run_steps(20);
        stay_until(LATE, now_of(LATE) + length, OTHER_LINE, CT_THREAD_FILE_IO, 10);
        expect(CT_PROCESS_RUNNING, length > 60000 ? "missing 1" : "running");
    }
}

static void test_a_rank_that_spins_in_a_step_raises_one_within_seconds(void **state)
{
    (void)state;
    for (uint64_t length = 3000; length <= 4000; length += 1000) {
        begin_with_pauses(1, CHECKPOINT_LINE);
        run_steps(20);
        compute(length, 3);
        assert_int_equal(expect(CT_PROCESS_RUNNING, "missing 1")->is_urgent, length > 3500);
    }
    begin_job(RANKS);
    compute(9000, 1);
    assert_false(expect(CT_PROCESS_RUNNING, "missing 1")->is_urgent);
}

static void test_the_step_that_follows_a_first_pause_is_no_hang(void **state)
{
    (void)state;
    begin_job(RANKS);
    run_steps(20);
    stay_until(LATE, now_of(LATE) + 9000, CHECKPOINT_LINE, CT_THREAD_FILE_IO, 10);
    compute(2000, 1);
    assert_false(expect(CT_PROCESS_RUNNING, "missing 1")->is_urgent);

    begin_job(RANKS);
    run_steps(20);
    compute(9000, 20);
    sleep_at(OTHER_LINE, 1000);
    assert_false(expect(CT_PROCESS_RUNNING, "missing 1")->is_urgent);
}

static void pause_like(enum ct_thread_state state, uint64_t line, uint64_t length)
{
    stay_until(LATE, now_of(LATE) + length, line, state, state == CT_THREAD_RUNNING ? 100 : 0);
}

static void test_a_pause_before_the_checkpoint_excuses_its_like_and_no_other(void **state)
{
    (void)state;
    static const struct {
        enum ct_thread_state before, now;
        uint64_t line, length;
        bool is_urgent;
    } cases[] = {
        {CT_THREAD_SLEEP, CT_THREAD_SLEEP, CHECKPOINT_LINE, PAUSE, false},
        {CT_THREAD_SLEEP, CT_THREAD_SLEEP, CHECKPOINT_LINE, 3 * PAUSE, true},
        {CT_THREAD_SLEEP, CT_THREAD_SLEEP, OTHER_LINE, 3000, true},
        {CT_THREAD_SLEEP, CT_THREAD_RUNNING, OTHER_LINE, 4000, true},
        {CT_THREAD_RUNNING, CT_THREAD_RUNNING, CHECKPOINT_LINE, PAUSE, false},
        {CT_THREAD_RUNNING, CT_THREAD_SLEEP, OTHER_LINE, 3000, true},
    };
    for (size_t i = 0; i < CT_LENGTH(cases); i++) {
        begin_job(RANKS);
        run_steps(20);
        pause_like(cases[i].before, CHECKPOINT_LINE, PAUSE);
        run_steps(20);
        sum_up();
        run_steps(20);
        pause_like(cases[i].now, cases[i].line, cases[i].length);
        const struct ct_hang *hang = expect(CT_PROCESS_RUNNING, cases[i].is_urgent ? "missing 1" : "running");
        assert_true(hang->ranks[LATE].process->kept_from > PAUSE * 1000000LL);
        assert_int_equal(hang->is_urgent, cases[i].is_urgent);
    }
}

static void test_the_past_of_an_idle_thread_excuses_nothing(void **state)
{
    (void)state;
    begin_job(RANKS);
    ct_builder_thread(builder_of(LATE), 1);
    for (int i = 0; i < 3; i++) {
        idle_until(LATE, (uint64_t)i * PAUSE);
        call(LATE, SEND, with(0, 0));
    }
    ct_builder_thread(builder_of(LATE), 0);
    run_steps(20);
    sleep_at(NO_SAMPLES, 5000);
    expect(CT_PROCESS_RUNNING, "missing 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(test_one_earlier_pause_excuses_no_hang_alive_or_killed),
        JOB_TEST(test_a_pause_at_the_same_line_is_excused_up_to_twice_its_length),
        JOB_TEST(test_a_regular_pause_is_excused_when_it_is_due_and_looks_no_different),
        JOB_TEST(test_a_rank_that_is_seen_to_work_raises_no_alarm_for_a_minute),
        JOB_TEST(test_a_rank_that_spins_in_a_step_raises_one_within_seconds),
        JOB_TEST(test_the_step_that_follows_a_first_pause_is_no_hang),
        JOB_TEST(test_a_pause_before_the_checkpoint_excuses_its_like_and_no_other),
        JOB_TEST(test_the_past_of_an_idle_thread_excuses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
