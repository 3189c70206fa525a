/* Hosts whose clocks are seconds apart and drift, against the true times of their calls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/trace/fixture.h"

#define MAX_HOSTS 24
#define LATENCY 2000

struct true_clock {
    double offset, drift_ppm;
    double wander; /* nanoseconds by which it swings about its line, once in 1000 s */
};

struct job {
    int size;
    struct true_clock clocks[MAX_HOSTS];
    struct ct_builder *builders[MAX_HOSTS];
    uint64_t seed;

    const struct ct_trace_info *info;
    double origin; /* the trace's time, less the true one */
    double worst[MAX_HOSTS];
    size_t messages, backwards;
};

static uint64_t ticks(const struct job *job, int rank, uint64_t time)
{
    const struct true_clock *clock = &job->clocks[rank];
    return (uint64_t)(clock->offset + (double)time * (1 + clock->drift_ppm / 1e6) +
                      clock->wander * sin((double)time * 2e-12 * M_PI));
}

static void begin_job(struct job *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        char host[16];
        snprintf(host, sizeof(host), "n%d", rank);
        job->builders[rank] = ct_fixture_rank(host, rank, job->size);
    }
}

/* Each call carries the true time of its begin. */
static void call(struct job *job, int rank, uint64_t begin, uint64_t end, uint32_t key, int32_t peer)
{
    struct ct_args args = {CT_FIXTURE_WORLD, 8, peer, .element_size = 1, .extra = 8, .stream = begin};
    ct_fixture_use(job->builders[rank]);
    ct_fixture_call(ticks(job, rank, begin), ticks(job, rank, end), key, ct_args_pack(args));
}

static void message(struct job *job, uint64_t time, int from, int to)
{
    call(job, from, time, time + 100, SEND, to);
    call(job, to, time, time + LATENCY + ct_fixture_random(&job->seed, 5 * LATENCY), RECV, from);
}

static bool check_event(void *context, const struct ct_event *event)
{
    struct job *job = context;
    double error = (double)event->begin - (double)event->operations->stream - job->origin;
    int rank = event->location->process->rank;
    job->worst[rank] = fmax(job->worst[rank], fabs(error));
    return true;
}

static void check_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct job *job = context;
    if (send == NULL || receive == NULL)
        return;
    job->messages++;
    job->backwards += receive->end < send->begin;
}

static struct ct_trace *end_job(struct job *job, uint64_t time)
{
    for (int rank = 0; rank < job->size; rank++)
        ct_builder_close(job->builders[rank], ticks(job, rank, time), true);
    struct ct_trace *trace = ct_fixture_open();
    job->info = ct_trace_info(trace);
    job->origin = (double)job->info->processes[0].begin + job->clocks[0].offset;
    ct_trace_match(trace, &(struct ct_match_options){0},
                   &(struct ct_match_handlers){job, .event = check_event, .message = check_message});
    assert_int_equal(job->backwards, 0);
    return trace;
}

/* The stated error also covers the seconds before the first message, so it may be far more than the true one. */
static void assert_aligned(const struct job *job, int64_t true_limit, int64_t stated_limit)
{
    for (int rank = 0; rank < job->size; rank++) {
        const struct ct_host *host = job->info->processes[rank].host;
        assert_true(host->clock_is_fitted);
        assert_in_range((int64_t)job->worst[rank], 0, host->clock_error_ns + 1);
        assert_in_range((int64_t)job->worst[rank], 0, true_limit);
        assert_in_range(host->clock_error_ns, 0, stated_limit);
    }
}

static void messages_give_offset_and_drift(void **state)
{
    (void)state;
    struct job job = {4, {{5e9, 0, 0}, {8e9, 50, 0}, {1e9, -50, 0}, {6e9, 20, 0}}, .seed = 1};
    begin_job(&job);
    for (uint64_t time = 0; time < 100000000000; time += 10000000) {
        int from = (int)ct_fixture_random(&job.seed, 4);
        message(&job, time, from, (from + 1 + 2 * (int)ct_fixture_random(&job.seed, 2)) % 4);
    }
    assert_string_equal(ct_fixture_warnings(end_job(&job, 100000000000)), "");
    assert_int_equal(job.messages, 10000);
    assert_aligned(&job, LATENCY, 4 * LATENCY);
    assert_true(fabs(job.info->hosts[1].clock_drift_ppm - 50) < 0.01);
    assert_true(fabs(job.info->hosts[2].clock_drift_ppm + 50) < 0.01);
    assert_true(llabs(job.info->hosts[2].clock_offset_ns + 4000000000) < 1000000);
}

static void collectives_alone_align_many_hosts(void **state)
{
    (void)state;
    struct job job = {MAX_HOSTS, {{5e9, 0, 0}}, .seed = 2};
    for (int rank = 1; rank < job.size; rank++)
        job.clocks[rank] = (struct true_clock){1e9 * (double)ct_fixture_random(&job.seed, 10), 50 - 4 * rank, 0};
    begin_job(&job);
    for (uint64_t time = 0; time < 100000000000; time += 100000000)
        for (int rank = 0; rank < job.size; rank++)
            call(&job, rank, time + ct_fixture_random(&job.seed, LATENCY),
                 time + 2 * LATENCY + ct_fixture_random(&job.seed, LATENCY), ALLREDUCE, 0);
    end_job(&job, 100000000000);
    assert_aligned(&job, LATENCY, 3 * LATENCY);
}

static void a_wandering_clock_is_followed_in_pieces(void **state)
{
    (void)state;
    struct job job = {3, {{5e9, 0, 0}, {8e9, 50, 100000}, {1e9, -50, -50000}}, .seed = 3};
    begin_job(&job);
    for (uint64_t time = 0; time < 1000000000000; time += 20000000) {
        int from = (int)ct_fixture_random(&job.seed, 3);
        message(&job, time, from, (from + 1 + (int)ct_fixture_random(&job.seed, 2)) % 3);
    }
    assert_string_equal(ct_fixture_warnings(end_job(&job, 1000000000000)), "");
    assert_aligned(&job, 5 * LATENCY, 300000);
}

static void a_ring_in_one_direction_is_aligned(void **state)
{
    (void)state;
    struct job job = {4, {{5e9, 0, 0}, {8e9, 50, 0}, {1e9, -50, 0}, {6e9, 20, 0}}, .seed = 4};
    begin_job(&job);
    for (uint64_t step = 0; step < 40000; step++)
        message(&job, step * 2500000, (int)(step % 4), (int)((step + 1) % 4));
    assert_string_equal(ct_fixture_warnings(end_job(&job, 100000000000)), "");
    assert_aligned(&job, 5 * LATENCY, 30000000);
}

static void traffic_after_a_pause_aligns_with_a_warning(void **state)
{
    (void)state;
    struct job job = {2, {{5e9, 0, 0}, {1e9, -50, 0}}, .seed = 6};
    begin_job(&job);
    for (int rank = 0; rank < job.size; rank++)
        for (uint64_t i = 0; i < 2; i++)
            ct_builder_define(job.builders[rank], i, CT_DEFINE_PAUSE, (uint64_t[]){1 - i}, 1, NULL);
    for (uint64_t step = 0; step < 1000; step++)
        message(&job, step * 100000000, (int)(step % 2), (int)(1 - step % 2));
    for (int rank = 0; rank < job.size; rank++)
        ct_builder_close(job.builders[rank], ticks(&job, rank, 100000000000), true);
    struct ct_trace *trace = ct_fixture_open();
    ct_trace_match(trace, &(struct ct_match_options){0}, &(struct ct_match_handlers){&job, .message = check_message});
    assert_int_equal(job.messages, 1000);
    assert_int_equal(job.backwards, 0);
    assert_non_null(strstr(ct_fixture_warnings(trace), "hold only if the others are paired correctly"));
}

static void one_way_traffic_goes_forwards_but_is_not_called_fitted(void **state)
{
    (void)state;
    struct job job = {2, {{5e9, 0, 0}, {1e9, -50, 0}}, .seed = 5};
    begin_job(&job);
    for (uint64_t time = 0; time < 1000000000; time += 1000000)
        message(&job, time, 0, 1);
    end_job(&job, 1000000000);
    assert_false(job.info->hosts[1].clock_is_fitted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CT_FIXTURE_TEST(messages_give_offset_and_drift),
        CT_FIXTURE_TEST(collectives_alone_align_many_hosts),
        CT_FIXTURE_TEST(a_wandering_clock_is_followed_in_pieces),
        CT_FIXTURE_TEST(a_ring_in_one_direction_is_aligned),
        CT_FIXTURE_TEST(traffic_after_a_pause_aligns_with_a_warning),
        CT_FIXTURE_TEST(one_way_traffic_goes_forwards_but_is_not_called_fitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
