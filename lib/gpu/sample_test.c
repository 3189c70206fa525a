/* Runs the schedule of samples on made-up clocks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/gpu/sample.h"

#define MILLISECOND UINT64_C(1000000)
#define TICKS 8192
#define FIRST_TICK 3000000007U

struct job {
    uint64_t step_ns; /* 0 if it never communicates */
    unsigned first_tick, asked_at;
    bool is_sampled[TICKS];
};

/* A step has ten equal operations at uneven times, and one of its own. */
static void run(struct job *job)
{
    static struct ct_sampler sampler;
    sampler = (struct ct_sampler){0};
    uint64_t time = (job->first_tick + 10) * CT_SAMPLE_TICK_NS;
    for (unsigned tick = job->first_tick; tick < TICKS; tick++) {
        for (; job->step_ns != 0 && time < tick * CT_SAMPLE_TICK_NS; time += job->step_ns) {
            for (uint64_t i = 0; i < 10; i++)
                ct_sampler_note(&sampler, 1, time + i * i * job->step_ns / 200);
            ct_sampler_note(&sampler, 2, time);
        }
        uint64_t realtime = (FIRST_TICK + tick) * CT_SAMPLE_TICK_NS + MILLISECOND;
        job->is_sampled[tick] = ct_sampler_tick(&sampler, realtime, tick != 0 && tick == job->asked_at);
    }
}

static unsigned count(const struct job *job, unsigned begin, unsigned end)
{
    unsigned sampled = 0;
    for (unsigned tick = begin; tick < end; tick++)
        sampled += job->is_sampled[tick];
    return sampled;
}

static void a_sample_holds_three_steps_and_a_32nd_of_the_time(void **state)
{
    (void)state;
    static const uint64_t steps_ms[] = {0, 38, 400, 5000};
    for (size_t i = 0; i < 4; i++) {
        struct job job = {.step_ns = steps_ms[i] * MILLISECOND};
        run(&job);
        assert_int_equal(count(&job, TICKS / 2, TICKS), TICKS / 2 / 32);
        unsigned begin = TICKS / 2, end = 0;
        while (job.is_sampled[begin - 1] || !job.is_sampled[begin])
            begin++;
        for (end = begin; job.is_sampled[end];)
            end++;
        assert_true((end - begin) * CT_SAMPLE_TICK_NS >= 3 * job.step_ns);
    }
}

static void ranks_sample_together_whenever_they_started(void **state)
{
    (void)state;
    struct job early = {.step_ns = 330 * MILLISECOND}, late = {.step_ns = 340 * MILLISECOND, .first_tick = 7};
    run(&early);
    run(&late);
    for (unsigned tick = 500; tick < TICKS; tick++) {
        if (late.is_sampled[tick] && !late.is_sampled[tick - 1])
            assert_true(early.is_sampled[tick]);
    }
}

static void the_first_steps_are_sampled_and_so_is_what_is_asked_for(void **state)
{
    (void)state;
    struct job job = {.step_ns = 38 * MILLISECOND, .asked_at = 100};
    run(&job);
    assert_int_equal(count(&job, 1, 10), 0);
    assert_true(job.is_sampled[11]);
    assert_int_equal(count(&job, 95, 110), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_holds_three_steps_and_a_32nd_of_the_time),
        cmocka_unit_test(ranks_sample_together_whenever_they_started),
        cmocka_unit_test(the_first_steps_are_sampled_and_so_is_what_is_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
