/* Calls, requests and ranges of one process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "lib/trace/fixture.h"

#define WORDS(...) ((struct ct_words){{__VA_ARGS__}})

static const char *events_at_end(struct ct_builder *builder, uint64_t time)
{
    ct_builder_close(builder, time, false);
    return ct_fixture_events(ct_fixture_open(), 0);
}

static void a_wildcard_receive_gets_its_true_sender(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    ct_fixture_post(10, IRECV, ct_fixture_args(CT_PEER_ANY, CT_TAG_ANY, 100), 5);
    ct_fixture_wait(20, 30, 5, 3, 7, 12);
    ct_fixture_send(40, CT_PEER_NONE, 0, 8);
    ct_fixture_call_with(50, 51, SEND, ct_fixture_args(1, 0, 8), CT_DETAIL_FAILED, WORDS(1));
    assert_string_equal(events_at_end(builder, 60), "0: 10-11 Irecv [post receive -2/-1 100B]\n"
                                                    "0: 20-30 Wait [complete receive 3/7 12B]\n"
                                                    "0: 40-41 Send\n"
                                                    "0: 50-51 Send failed\n");
}

static void a_wait_keeps_the_request_that_it_entered_with(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    ct_builder_thread(builder, 1);
    ct_fixture_post(10, IRECV, ct_fixture_args(1, 1, 8), 5);
    ct_fixture_post(30, IRECV, ct_fixture_args(2, 2, 8), 5);
    ct_fixture_wait(40, 50, 5, 2, 2, 2);
    ct_builder_thread(builder, 0);
    ct_builder_enter(builder, 20, WAIT, WORDS(5));
    ct_builder_note(builder, 60, 63, NULL, 0, NULL);
    ct_builder_detail(builder, CT_DETAIL_COMPLETE, WORDS(1));
    ct_builder_leave(builder, 70);
    assert_string_equal(events_at_end(builder, 80), "1: 10-11 Irecv [post receive 1/1 8B]\n"
                                                    "1: 30-31 Irecv [post receive 2/2 8B]\n"
                                                    "1: 40-50 Wait [complete receive 2/2 2B]\n"
                                                    "0: 20-70 Wait [complete receive 1/1 1B]\n");
}

static void one_handle_stands_for_several_requests(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    ct_fixture_post(10, ISEND, ct_fixture_args(1, 0, 1), 5);
    ct_fixture_post(12, ISEND, ct_fixture_args(CT_PEER_NONE, 0, 2), 5);
    ct_fixture_post(14, ISEND, ct_fixture_args(3, 0, 3), 5);
    ct_builder_enter(builder, 20, WAIT, WORDS(5));
    ct_builder_detail(builder, CT_DETAIL_HANDLES, WORDS(0, 5));
    ct_builder_detail(builder, CT_DETAIL_COMPLETE, WORDS(0, 0, 0));
    ct_builder_detail(builder, CT_DETAIL_COMPLETE, WORDS(0, 0, 8));
    ct_builder_leave(builder, 21);
    ct_fixture_wait(30, 31, 5, 0, 0, 0);
    assert_non_null(strstr(events_at_end(builder, 40), "0: 20-21 Wait [complete send 1/0 1B]\n"
                                                       "0: 30-31 Wait [complete send 3/0 3B]\n"));
}

static void a_run_of_polls_keeps_no_request_from_other_threads(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    ct_fixture_post(10, IRECV, ct_fixture_args(1, 0, 8), 5);
    ct_fixture_post(12, IRECV, ct_fixture_args(2, 0, 8), 6);
    ct_fixture_call_with(20, 90, TEST, WORDS(5, 6), CT_DETAIL_POLLS, WORDS(1000, 50));
    ct_builder_thread(builder, 1);
    ct_fixture_wait(30, 40, 5, 1, 0, 4);
    assert_non_null(strstr(events_at_end(builder, 100), "1: 30-40 Wait [complete receive 1/0 4B]\n"
                                                        "0: 20-90 Test [await receive 2/0 8B] polling\n"));
}

static void persistent_requests_run_at_each_start(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    ct_fixture_post(10, RECV_INIT, ct_fixture_args(CT_PEER_ANY, 0, 8), 5);
    ct_fixture_wait(15, 16, 5, 0, 0, 0);
    ct_fixture_call(20, 21, START, WORDS(5));
    ct_fixture_wait(30, 31, 5, 1, 0, 4);
    ct_fixture_call(40, 41, START, WORDS(5));
    ct_fixture_call_with(50, 51, WAIT, WORDS(5), CT_DETAIL_COMPLETE, WORDS(0, 0, ct_word_pair(0, 1)));
    ct_fixture_call(60, 61, FREE, WORDS(5));
    ct_fixture_post(70, ISEND, ct_fixture_args(2, 0, 1), 5);
    ct_fixture_call(80, 81, FREE, WORDS(5));
    assert_string_equal(events_at_end(builder, 90), "0: 10-11 Recv_init\n"
                                                    "0: 15-16 Wait\n"
                                                    "0: 20-21 Start [post receive -2/0 8B]\n"
                                                    "0: 30-31 Wait [complete receive 1/0 4B]\n"
                                                    "0: 40-41 Start [post receive -2/0 8B]\n"
                                                    "0: 50-51 Wait [cancel receive -2/0 8B]\n"
                                                    "0: 60-61 Free\n"
                                                    "0: 70-71 Isend [post send 2/0 1B]\n"
                                                    "0: 80-81 Free [release send 2/0 1B]\n");
}

static void a_matched_probe_posts_the_receive(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    for (uint64_t i = 1; i <= 2; i++) {
        ct_builder_enter(builder, 10 * i, MPROBE, ct_fixture_args(CT_PEER_ANY, 3, 0));
        ct_builder_detail(builder, CT_DETAIL_STATUS, WORDS(i, ct_word_pair((uint32_t)i, 3)));
        ct_builder_detail(builder, CT_DETAIL_REQUEST, WORDS(i));
        ct_builder_leave(builder, 10 * i + 1);
    }
    ct_fixture_post(30, IMRECV, WORDS(2), 1);
    ct_fixture_call(40, 41, MRECV, WORDS(1));
    ct_fixture_wait(50, 51, 1, 2, 3, 2);
    assert_string_equal(events_at_end(builder, 60), "0: 10-11 Mprobe [post receive 1/3 1B]\n"
                                                    "0: 20-21 Mprobe [post receive 2/3 2B]\n"
                                                    "0: 30-31 Imrecv\n"
                                                    "0: 40-41 Mrecv [complete receive 1/3 1B]\n"
                                                    "0: 50-51 Wait [complete receive 2/3 2B]\n");
}

static void what_is_open_at_the_end_is_cut_short(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    ct_builder_note(builder, 5, CT_NOTE_RANGE_PUSH, NULL, 0, "step");
    ct_fixture_post(10, IRECV, ct_fixture_args(1, 0, 8), 5);
    ct_builder_enter(builder, 20, WAIT, WORDS(5));
    assert_string_equal(events_at_end(builder, 90), "0: 5-5 +step\n"
                                                    "0: 10-11 Irecv [post receive 1/0 8B] in step\n"
                                                    "0: 20-90 Wait [await receive 1/0 8B] in step cut\n"
                                                    "0: 5-90 -step cut\n");
}

static void ranges_that_would_not_nest_go_to_lanes(void **state)
{
    (void)state;
    const uint64_t other[] = {9}, first[] = {0, 1}, second[] = {0, 2};
    struct ct_builder *builder = ct_fixture_rank("a", 0, 1);
    ct_builder_note(builder, 1, CT_NOTE_RANGE_POP, NULL, 0, NULL);
    ct_builder_note(builder, 2, CT_NOTE_RANGE_PUSH, NULL, 0, "a");
    ct_builder_note(builder, 3, CT_NOTE_RANGE_PUSH, other, 1, "b");
    ct_builder_enter(builder, 4, BARRIER, ct_fixture_args(0, 0, 0));
    ct_builder_note(builder, 5, CT_NOTE_RANGE_POP, NULL, 0, NULL);
    ct_builder_note(builder, 6, CT_NOTE_MARK, other, 1, "\033m");
    ct_builder_leave(builder, 7);
    ct_builder_note(builder, 8, CT_NOTE_RANGE_POP, other, 1, NULL);
    ct_builder_note(builder, 9, CT_NOTE_RANGE_START, first, 2, "c");
    ct_builder_note(builder, 10, CT_NOTE_RANGE_START, second, 2, "d");
    ct_builder_thread(builder, 1);
    ct_builder_note(builder, 11, CT_NOTE_RANGE_END, first, 2, NULL);
    assert_string_equal(events_at_end(builder, 20), "0: 2-2 +a\n"
                                                    "2: 3-3 +b\n"
                                                    "2: 6-6 !\\x1bm\n"
                                                    "0: 4-7 Barrier [barrier #1 0B] in b\n"
                                                    "0: 2-7 -a\n"
                                                    "2: 3-8 -b\n"
                                                    "3: 9-9 +c\n"
                                                    "4: 10-10 +d\n"
                                                    "3: 9-11 -c\n"
                                                    "4: 10-20 -d cut\n");
}

static void a_request_that_ended_in_a_pause_is_released(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 4);
    ct_fixture_post(10, ISEND, ct_fixture_args(1, 0, 1), 5);
    ct_builder_define(builder, 20, CT_DEFINE_PAUSE, (uint64_t[]){1}, 1, NULL);
    ct_builder_define(builder, 30, CT_DEFINE_PAUSE, (uint64_t[]){0}, 1, NULL);
    ct_fixture_post(40, ISEND, ct_fixture_args(2, 0, 2), 5);
    ct_fixture_wait(50, 51, 5, 0, 0, 0);
    assert_string_equal(events_at_end(builder, 60), "0: 10-11 Isend [post send 1/0 1B]\n"
                                                    "1: 20-30 tracer paused\n"
                                                    "0: 40-41 Isend [post send 2/0 2B] [release send 1/0 1B]\n"
                                                    "0: 50-51 Wait [complete send 2/0 2B]\n");
}

static void strays_are_reported_once_however_often_they_are_read(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 1);
    ct_builder_leave(builder, 5);
    ct_fixture_call(10, 11, 4000, WORDS(1));
    ct_builder_close(builder, 20, true);
    struct ct_trace *trace = ct_fixture_open();
    for (int i = 0; i < 2; i++)
        assert_string_equal(ct_fixture_events(trace, 0), "0: 10-11 (unknown function)\n");
    assert_string_equal(ct_fixture_warnings(trace),
                        "0 Returns from calls with no recorded entry were left out (1 in all).\n"
                        "0 Calls to functions that the journal does not define have times only (1 in all).\n");
}

static void collectives_have_the_sizes_of_their_role(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 1, 4);
    const struct {
        uint32_t key;
        int32_t root;
        uint64_t bytes, sent, received;
    } cases[] = {{BCAST, 1, 10, 30, 0},
                 {BCAST, 0, 10, 0, 10},
                 {GATHER, 1, 40, 0, 30},
                 {GATHER, 0, 40, 10, 0},
                 {ALLREDUCE, 0, 10, 30, 30}};
    for (size_t i = 0; i < CT_LENGTH(cases); i++)
        ct_fixture_call(i, i, cases[i].key, ct_fixture_args(cases[i].root, 0, 10));
    ct_builder_close(builder, 20, true);
    struct ct_trace *trace = ct_fixture_open();
    struct ct_resolver *resolver = ct_resolver_open(trace, ct_trace_info(trace)->processes);
    for (size_t i = 0; i < CT_LENGTH(cases); i++) {
        const struct ct_operation *operation = ct_resolver_next(resolver)->operations;
        assert_int_equal(operation->sequence, i + 1);
        assert_int_equal(operation->bytes, cases[i].bytes);
        assert_int_equal(operation->sent, cases[i].sent);
        assert_int_equal(operation->received, cases[i].received);
    }
    ct_resolver_close(resolver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CT_FIXTURE_TEST(a_wildcard_receive_gets_its_true_sender),
        CT_FIXTURE_TEST(a_wait_keeps_the_request_that_it_entered_with),
        CT_FIXTURE_TEST(one_handle_stands_for_several_requests),
        CT_FIXTURE_TEST(a_run_of_polls_keeps_no_request_from_other_threads),
        CT_FIXTURE_TEST(persistent_requests_run_at_each_start),
        CT_FIXTURE_TEST(a_matched_probe_posts_the_receive),
        CT_FIXTURE_TEST(what_is_open_at_the_end_is_cut_short),
        CT_FIXTURE_TEST(ranges_that_would_not_nest_go_to_lanes),
        CT_FIXTURE_TEST(a_request_that_ended_in_a_pause_is_released),
        CT_FIXTURE_TEST(strays_are_reported_once_however_often_they_are_read),
        CT_FIXTURE_TEST(collectives_have_the_sizes_of_their_role),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
