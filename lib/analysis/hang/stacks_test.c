/* Samples and stacks in made-up journals. Every frame is a line of `work` in train.py. */
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/analysis/hang/fixture.h"
#include "lib/export/hang/report.h"

#define LATER 60000

static void sample(int rank, uint64_t time, uint64_t line, enum ct_thread_state state)
{
    struct ct_sample_words words = {thread_of(rank), define_path(rank, line), state, .wall_us = 100, .cpu_us = 30};
    note_of_sampler(rank, time, CT_NOTE_SAMPLE, &words, sizeof words);
}

/* The dump says that it has `count` stacks, and this is its only one. */
static void dump(int rank, uint64_t time, uint64_t line, uint64_t count)
{
    struct ct_stack_words words = {
        time, count, thread_of(rank), thread_of(rank), define_path(rank, line), .state = CT_THREAD_LOCK};
    note_of_sampler(rank, time, CT_NOTE_STACK, &words, sizeof words);
}

static const char *site_of(const struct ct_hang *hang, int rank)
{
    return hang->ranks[rank].stacks != NULL ? hang->ranks[rank].stacks->path->name : "none";
}

static void test_a_stack_is_shown_only_while_it_holds(void **state)
{
    (void)state;
    begin_job(4);
    for (int rank = 0; rank < 4; rank++) {
        sample(rank, 1900, 10, CT_THREAD_LOCK);
        dump(rank, 2000, 11, 1);
        sample(rank, 2100, 10, CT_THREAD_LOCK);
    }
    idle_until(1, 3000);
    call(1, SEND, with(0, 0));
    sample(2, 3000, 20, CT_THREAD_SLEEP);
    dump(3, 4000, 30, 2);

    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_DEAD);
    assert_string_equal(site_of(hang, 0), "train.py:11");
    assert_string_equal(site_of(hang, 1), "none");        /* it has made a call since */
    assert_string_equal(site_of(hang, 2), "train.py:20"); /* it has moved on */
    assert_int_equal(hang->ranks[2].stacks->seen.state, CT_THREAD_SLEEP);
    assert_string_equal(site_of(hang, 3), "train.py:11"); /* the kill has cut its second dump short */
}

static void test_a_thousand_stacks_fit_one_screen(void **state)
{
    (void)state;
    begin_job(1000);
    enter(0, BARRIER, on(WORLD, 0));
    for (int rank = 1; rank < 1000; rank++) {
        dump(rank, 2000, rank == 500 ? 5 : rank < 900 ? 6 : (uint64_t)rank, 1);
        end_rank(rank, LATER, CT_PROCESS_RUNNING);
    }
    const struct ct_hang *hang = analyze(LATER, CT_PROCESS_RUNNING);
    char *text = NULL;
    size_t length = 0, lines = 0;
    FILE *out = open_memstream(&text, &length);
    ct_hang_write_text(trace_of_job(), hang, out);
    fclose(out);
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    assert_in_range(lines, 10, 45);
    assert_non_null(strstr(text, "    ranks 1-499, 501-899:\n      train.py:6\n      waiting on a lock\n"));
    assert_non_null(strstr(text, "    rank 500:\n      train.py:5\n"));
    assert_non_null(strstr(text, "Not shown to the end: ranks 902-999"));
    free(text);
}

static void test_samples_come_in_order_with_calls_and_only_on_request(void **state)
{
    (void)state;
    begin_job(1);
    sample(0, 100, 10, CT_THREAD_SLEEP);
    idle_until(0, 200);
    enter(0, BARRIER, on(WORLD, 0));
    sample(0, 300, 10, CT_THREAD_RUNNING);
    idle_until(0, 400);
    leave(0);
    sample(0, 500, 10, CT_THREAD_FILE_IO);
    analyze(LATER, CT_PROCESS_EXITED);

    for (int with_samples = 0; with_samples < 2; with_samples++) {
        char order[16] = "";
        struct ct_resolver *resolver = ct_resolver_open(trace_of_job(), ct_trace_info(trace_of_job())->processes);
        if (with_samples)
            ct_resolver_add_samples(resolver);
        for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
            order[strlen(order)] = (char)(event->kind == CT_EVENT_SAMPLE ? '0' + event->sample->state : 'c');
            assert_int_equal(event->location->index, 0);
            assert_true(event->kind != CT_EVENT_SAMPLE || event->sample->cpu_ns == 30000);
            resolver = ct_resolver_wake(ct_resolver_park(resolver));
        }
        ct_resolver_close(resolver);
        assert_string_equal(order, with_samples ? "c71c2" : "cc");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(test_a_stack_is_shown_only_while_it_holds),
        JOB_TEST(test_a_thousand_stacks_fit_one_screen),
        JOB_TEST(test_samples_come_in_order_with_calls_and_only_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
