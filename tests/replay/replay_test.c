/* Predicted gains against those of simulated reruns. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "lib/analysis/analysis.h"
#include "tests/replay/jobs.h"

#define MOST_STEPS 100000

static struct ct_trace *trace;
static struct ct_analysis analysis;
static const struct ct_outlook *const outlook = &analysis.replay.outlook;
static char folder[4096];
static int64_t length, step_begins[MOST_STEPS];

static int forget(void **state)
{
    (void)state;
    if (trace != NULL)
        ct_analysis_close(&analysis);
    ct_trace_close(trace);
    trace = NULL;
    return 0;
}

static void analyze(unsigned threads, struct ct_window window)
{
    forget(NULL);
    struct ct_error error;
    if (!ct_trace_open((const char *[]){folder}, 1, &(struct ct_trace_options){.thread_count = threads}, &trace,
                       &error) ||
        !ct_analysis_run(trace, &(struct ct_selection){.window = window}, false, &analysis, &error))
        fail_msg("%s", error.message);
}

static const struct ct_window all_time = {INT64_MIN, INT64_MAX};

static void record(struct job job)
{
    forget(NULL);
    const char *scratch = getenv("TEST_TMPDIR");
    snprintf(folder, sizeof folder, "%s/XXXXXX", scratch != NULL ? scratch : "/tmp");
    assert_non_null(mkdtemp(folder));
    length = job_run(&job, folder, step_begins);
    analyze(1, all_time);
}

static int64_t true_gain(struct job job)
{
    job.extra_ns = 0;
    return length - job_run(&job, NULL, NULL);
}

/* `ranks` has a bit for each. The window is that of the subject, and the model is then the same ranks at other times.
 */
static int64_t predict(struct ct_change change, unsigned ranks, const struct ct_window *window)
{
    uint32_t *processes = NULL;
    struct ct_window *windows = NULL;
    for (uint32_t i = 0; i < JOB_RANKS; i++)
        if (ranks >> i & 1)
            arrput(processes, i);
    if (window != NULL) {
        arrput(windows, *window);
        change.model.processes = processes;
    }
    change.subject = (struct ct_extent){processes, windows};
    ct_replay_gains(&analysis.replay, &change, 1);
    arrfree(processes);
    arrfree(windows);
    return change.gain_ns;
}

static const struct ct_change mend_work = {.kind = CT_CHANGE_WORK};

/* Within so many percent of the run's length. */
#define assert_near(found, expected, percent)                                                                          \
    assert_float_equal(100. * (double)(found) / (double)length, 100. * (double)(expected) / (double)length, percent)

static struct job job_of(enum job_shape shape, unsigned slow_ranks, int64_t extra_ns)
{
    return (struct job){shape, 40, MS, MS / 10, 0.1, slow_ranks, .last_step = MOST_STEPS, .extra_ns = extra_ns};
}

static void a_change_of_nothing_gains_nothing(void **state)
{
    (void)state;
    for (enum job_shape shape = 0; shape <= JOB_TRAINING; shape++) {
        record(job_of(shape, 2, 3 * MS));
        assert_int_equal(predict(mend_work, 2, &(struct ct_window){-2, -1}), 0);
    }
}

static void a_straggler_gains_what_its_rerun_does(void **state)
{
    (void)state;
    for (enum job_shape shape = 0; shape <= JOB_TRAINING; shape++) {
        for (int every = 1; every <= 5; every += 4) {
            struct job job = job_of(shape, 4, 3 * MS);
            job.every = every;
            record(job);
            assert_near(predict(mend_work, 4, NULL), true_gain(job), 1);
            assert_near(predict(mend_work, 2, NULL), 0, 1);
        }
    }
}

static void ranks_that_are_slow_together_gain_only_together(void **state)
{
    (void)state;
    struct job job = job_of(JOB_ALL_REDUCE, 12, 3 * MS);
    record(job);
    assert_near(predict(mend_work, 12, NULL), true_gain(job), 1);
    assert_near(predict(mend_work, 4, NULL), 0, 1);
}

static void host_and_gpu_are_told_apart(void **state)
{
    (void)state;
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        struct job job = job_of(JOB_TRAINING, 2, on_gpu ? MS : 10 * MS);
        job.on_gpu = on_gpu;
        job.transfer_ns = 3 * MS;
        record(job);
        assert_near(predict((struct ct_change){.sides = CT_SIDE_GPU}, 2, NULL), on_gpu ? true_gain(job) : 0, 1);
        assert_near(predict((struct ct_change){.sides = CT_SIDE_HOST}, 2, NULL), on_gpu ? 0 : true_gain(job), 1);
    }
}

static void a_wait_for_the_gpu_counts_although_it_was_not_recorded(void **state)
{
    (void)state;
    struct job job = job_of(JOB_TRAINING, 2, 10 * MS);
    job.hides_sync = true;
    record(job);
    assert_near(predict(mend_work, 2, NULL), true_gain(job), 1);
}

static void a_slowdown_comes_down_to_the_earlier_steps(void **state)
{
    (void)state;
    for (enum job_shape shape = 0; shape <= JOB_TRAINING; shape++) {
        struct job job = job_of(shape, 15, 2 * MS);
        job.first_step = 20;
        record(job);
        assert_near(predict(mend_work, 15, &(struct ct_window){step_begins[20], length}), true_gain(job), 1.5);
    }
}

static void a_slow_link_comes_down_to_the_others_or_to_a_rate(void **state)
{
    (void)state;
    struct job job = job_of(JOB_RING, 2, 2 * MS);
    job.on_link = true;
    record(job);
    uint32_t *receivers = NULL;
    arrput(receivers, 2);
    struct ct_change change = {CT_CHANGE_TRANSFERS, .receivers = receivers};
    assert_near(predict(change, 2, NULL), true_gain(job), 1);
    change.bytes_per_second = 4096e9 / (double)job.transfer_ns;
    assert_near(predict(change, 2, NULL), true_gain(job), 1);
    receivers[0] = 0;
    assert_near(predict(change, 2, NULL), 0, 1);
    arrfree(receivers);
}

static void assert_efficiencies(struct ct_efficiencies found, double load_balance, double serialisation,
                                double transfer)
{
    assert_float_equal(found.load_balance, load_balance, 0.01);
    assert_float_equal(found.serialisation, serialisation, 0.01);
    assert_float_equal(found.transfer, transfer, 0.01);
    assert_float_equal(found.parallel, found.load_balance * found.serialisation * found.transfer, 1e-6);
}

/* A step has two pieces of 1 ms on each rank, 4 ms more on one, and two transfers of 1 ms. */
static void efficiencies_tell_a_straggler_from_moving_lateness_and_from_a_chain(void **state)
{
    (void)state;
    struct job job = {JOB_ALL_REDUCE, 40, MS, MS, 0, 1, .last_step = 40, .extra_ns = 4 * MS};
    record(job);
    assert_string_equal(outlook->efficiencies_of, "hosts");
    assert_efficiencies(outlook->chief, 3. / 6, 1, 6. / 8);
    assert_near(outlook->balanced_ns, 40 * 5 * MS, 0.1);

    job.rotates = true;
    record(job);
    assert_efficiencies(outlook->chief, 1, 3. / 6, 6. / 8);
    assert_near(outlook->balanced_ns, 40 * 5 * MS, 0.1);

    record((struct job){JOB_CHAIN, 40, .work_ns = MS, .transfer_ns = MS / 4});
    assert_efficiencies(outlook->chief, 1, 1. / 4, 4. / 5);
    assert_near(outlook->balanced_ns, length, 0.1);
    assert_near(predict((struct ct_change){.kind = CT_CHANGE_NO_WAITING}, 15, NULL), 40 * (5 - 1.5) * MS, 1);
}

/* Each GPU has 13 kernels a step, of 1 ms or of 2. The hosts load for 1 ms, and only the last transfer is exposed. */
static void a_waiting_nccl_kernel_is_not_useful(void **state)
{
    (void)state;
    record((struct job){JOB_TRAINING, 40, MS, 3 * MS, 0, 1, .last_step = 40, .extra_ns = MS, .on_gpu = true});
    assert_string_equal(outlook->efficiencies_of, "GPUs");
    assert_efficiencies(outlook->chief, (26 + 3 * 13) / 4. / 26, 26. / 27, 27. / 30);
    assert_near(outlook->balanced_ns, 40 * (1 + 16.25 + 3) * MS, 0.5);
    assert_float_equal(outlook->host.load_balance, 1, 0.01);
}

static void a_window_is_replayed_alone(void **state)
{
    (void)state;
    record((struct job){JOB_ALL_REDUCE, 40, MS, MS, 0, 1, 20, 40, .extra_ns = 4 * MS});
    analyze(1, (struct ct_window){0, step_begins[20]});
    assert_efficiencies(outlook->chief, 1, 1, 2. / 4);
    analyze(1, (struct ct_window){step_begins[20], INT64_MAX});
    assert_near(outlook->balanced_ns, 20 * 5 * MS, 0.5);
}

static void a_long_run_is_sampled_alike_on_any_team(void **state)
{
    (void)state;
    static const enum job_shape shapes[] = {JOB_RING, JOB_TRAINING};
    for (size_t i = 0; i < CT_LENGTH(shapes); i++) {
        struct job job = job_of(shapes[i], 4, 3 * MS);
        job.steps = shapes[i] == JOB_RING ? 40000 : 13000;
        job.first_step = job.steps / 3;
        record(job);
        assert_true(outlook->replayed_share > 0 && outlook->replayed_share < 0.5);
        int64_t gain = predict(mend_work, 4, NULL), balanced_ns = outlook->balanced_ns;
        assert_near(gain, true_gain(job), 2);
        analyze(3, all_time);
        assert_int_equal(predict(mend_work, 4, NULL), gain);
        assert_int_equal(outlook->balanced_ns, balanced_ns);
    }
}

static void a_sample_misses_no_stall(void **state)
{
    (void)state;
    struct job job = job_of(JOB_RING, 4, 500 * MS);
    job.steps = 40000;
    job.first_step = job.last_step = 23456;
    record(job);
    assert_false(ct_stretches_have(analysis.replay.trail.stretches, step_begins[job.first_step + 1]));
    struct ct_window step = {step_begins[job.first_step], step_begins[job.first_step + 2]};
    assert_in_range(predict(mend_work, 4, &step), 495 * MS, 505 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_of_nothing_gains_nothing),
        cmocka_unit_test(a_straggler_gains_what_its_rerun_does),
        cmocka_unit_test(ranks_that_are_slow_together_gain_only_together),
        cmocka_unit_test(host_and_gpu_are_told_apart),
        cmocka_unit_test(a_wait_for_the_gpu_counts_although_it_was_not_recorded),
        cmocka_unit_test(a_slowdown_comes_down_to_the_earlier_steps),
        cmocka_unit_test(a_slow_link_comes_down_to_the_others_or_to_a_rate),
        cmocka_unit_test(efficiencies_tell_a_straggler_from_moving_lateness_and_from_a_chain),
        cmocka_unit_test(a_waiting_nccl_kernel_is_not_useful),
        cmocka_unit_test(a_window_is_replayed_alone),
        cmocka_unit_test(a_long_run_is_sampled_alike_on_any_team),
        cmocka_unit_test(a_sample_misses_no_stall),
    };
    return cmocka_run_group_tests(tests, NULL, forget);
}
