/* Which sends, receives and members of collectives are joined. Sides are spelt rank@begin-end. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "lib/trace/fixture.h"

#define WORDS(...) ((struct ct_words){{__VA_ARGS__}})

static void send_twice(void)
{
    struct ct_builder *builder = ct_fixture_rank("a", 0, 2);
    ct_fixture_send(20, 1, 7, 8);
    ct_fixture_send(22, 1, 7, 8);
    ct_builder_close(builder, 100, true);
}

static const char *matches_at_end(struct ct_builder *builder)
{
    ct_builder_close(builder, 100, true);
    return ct_fixture_matches(ct_fixture_open());
}

static void an_earlier_wildcard_takes_the_earlier_message(void **state)
{
    (void)state;
    send_twice();
    struct ct_builder *builder = ct_fixture_rank("a", 1, 2);
    ct_fixture_post(10, IRECV, ct_fixture_args(CT_PEER_ANY, CT_TAG_ANY, 8), 5);
    ct_fixture_receive(12, 30, 0, 7, 8);
    ct_fixture_wait(40, 50, 5, 0, 7, 8);
    assert_string_equal(matches_at_end(builder), "0@20-21 > 1@10-50\n0@22-23 > 1@12-30\n");
}

static void a_cancelled_receive_takes_no_message(void **state)
{
    (void)state;
    send_twice();
    struct ct_builder *builder = ct_fixture_rank("a", 1, 2);
    ct_fixture_post(10, IRECV, ct_fixture_args(0, 7, 8), 5);
    ct_fixture_receive(12, 30, 0, 7, 8);
    ct_fixture_call_with(40, 41, WAIT, WORDS(5), CT_DETAIL_COMPLETE, WORDS(0, 0, ct_word_pair(0, 1)));
    assert_string_equal(matches_at_end(builder), "0@20-21 > 1@12-30\n0@22-23 > none\n");
}

static void a_wildcard_that_never_ends_casts_doubt(void **state)
{
    (void)state;
    send_twice();
    struct ct_builder *builder = ct_fixture_rank("a", 1, 2);
    ct_fixture_post(10, IRECV, ct_fixture_args(CT_PEER_ANY, 7, 8), 5);
    ct_fixture_receive(12, 30, 0, 7, 8);
    assert_string_equal(matches_at_end(builder), "none > 1@10\n0@20-21 > 1@12-30?\n0@22-23 > none\n");
}

static void a_pause_never_pairs_backwards_or_in_silence(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 2);
    ct_fixture_send(5, 1, 0, 8);
    ct_builder_define(builder, 10, CT_DEFINE_PAUSE, (uint64_t[]){1}, 1, NULL);
    ct_builder_define(builder, 30, CT_DEFINE_PAUSE, (uint64_t[]){0}, 1, NULL);
    ct_fixture_send(40, 1, 0, 8);
    ct_builder_close(builder, 100, true);
    builder = ct_fixture_rank("a", 1, 2);
    for (uint64_t time = 5; time < 60; time += 20)
        ct_fixture_receive(time, time + 2, 0, 0, 8);
    ct_builder_close(builder, 100, true);
    struct ct_trace *trace = ct_fixture_open();
    assert_string_equal(ct_fixture_matches(trace), "0@5-6 > 1@5-7\nnone > 1@25-27\n0@40-41? > 1@45-47\n");
    assert_non_null(strstr(ct_fixture_warnings(trace), "1 Messages and collectives (1 in all) were paired although"));
    assert_non_null(strstr(ct_fixture_warnings(trace), "1 Operations (1 in all) were left unpaired"));
    assert_true(ct_trace_info(trace)->processes[0].incomplete & 1U << CT_LIBRARY_MPI);
}

static void racing_threads_pair_by_size(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 2);
    ct_fixture_call(10, 20, SEND, ct_fixture_args(1, 0, 1));
    ct_builder_thread(builder, 1);
    ct_fixture_call(11, 19, SEND, ct_fixture_args(1, 0, 2));
    ct_builder_close(builder, 100, true);
    builder = ct_fixture_rank("a", 1, 2);
    ct_fixture_receive(30, 31, 0, 0, 1);
    ct_fixture_receive(40, 41, 0, 0, 2);
    assert_string_equal(matches_at_end(builder), "0@10-20 > 1@30-31\n0@11-19 > 1@40-41\n");
}

/* Each rank prepares two, and the ranks start them in opposite orders. */
static const char *start_crosswise(uint32_t first_key, uint32_t second_key)
{
    for (int rank = 0; rank < 2; rank++) {
        struct ct_builder *builder = ct_fixture_rank("a", rank, 2);
        for (uint64_t i = 1; i <= 2; i++)
            ct_fixture_post(2 * i, rank == 0 ? first_key : second_key, ct_fixture_args(1 - rank, 0, 8), i);
        ct_fixture_call(10, 11, START, WORDS(1 + (uint64_t)rank));
        ct_fixture_call(20, 21, START, WORDS(2 - (uint64_t)rank));
        ct_fixture_wait(30, 31, 1, 0, 0, 8);
        ct_fixture_wait(40, 41, 2, 0, 0, 8);
        ct_builder_close(builder, 100, true);
    }
    return ct_fixture_matches(ct_fixture_open());
}

static void prepared_operations_pair_as_they_were_prepared(void **state)
{
    (void)state;
    assert_string_equal(start_crosswise(PSEND_INIT, PRECV_INIT), "0@20-41 > 1@10-41\n0@10-31 > 1@20-31\n");
    assert_string_equal(start_crosswise(ALLREDUCE_INIT, ALLREDUCE_INIT),
                        "world: 0@20-41 1@10-41\nworld: 0@10-31 1@20-31\n");
}

static void absent_and_stuck_members_are_told_apart(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 3);
    ct_fixture_send(1, 1, 0, 8);
    ct_fixture_call(10, 20, BARRIER, ct_fixture_args(0, 0, 0));
    ct_builder_enter(builder, 30, BARRIER, ct_fixture_args(0, 0, 0));
    ct_builder_close(builder, 100, false);
    builder = ct_fixture_rank("a", 2, 3);
    ct_fixture_call(11, 21, BARRIER, ct_fixture_args(0, 0, 0));
    assert_string_equal(matches_at_end(builder), "0@1-2 > none\nworld: 0@10-20 none 2@11-21\nworld: 0@30 none none\n");
}

static void ranks_of_an_inter_communicator_name_the_other_group(void **state)
{
    (void)state;
    for (int rank = 0; rank < 3; rank++) {
        struct ct_builder *builder = ct_fixture_rank("a", rank, 3);
        uint64_t second = rank > 0;
        uint64_t object[] = {CT_LIBRARY_MPI,
                             CT_OBJECT_COMMUNICATOR,
                             CT_FIXTURE_WORLD,
                             9,
                             1 + second,
                             rank == 2,
                             0,
                             CT_OBJECT_INTER | (second ? CT_OBJECT_SECOND_GROUP : 0),
                             2 - second};
        ct_builder_define(builder, 1, CT_DEFINE_OBJECT, object, CT_LENGTH(object), "inter");
        if (rank == 0)
            ct_fixture_send(10, 1, 0, 8);
        if (rank == 2)
            ct_fixture_receive(10, 20, 0, 0, 8);
        ct_fixture_call(30, 40, BCAST,
                        ct_fixture_args(rank == 0   ? 1
                                        : rank == 1 ? CT_PEER_NONE
                                                    : CT_PEER_THIS_ROOT,
                                        0, 8));
        ct_builder_close(builder, 100, true);
    }
    assert_string_equal(ct_fixture_matches(ct_fixture_open()), "0@10-11 > 2@10-20\ninter: 0@30-40 1@30-40 2@30-40\n");
}

static void a_reused_handle_means_the_new_communicator(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 0, 1);
    for (uint64_t i = 1; i <= 2; i++) {
        uint64_t object[] = {CT_LIBRARY_MPI, CT_OBJECT_COMMUNICATOR, 5, i, 1, 0, CT_FIXTURE_WORLD};
        ct_builder_define(builder, 10 * i, CT_DEFINE_OBJECT, object, CT_LENGTH(object), i == 1 ? "old" : "new");
        ct_fixture_call(10 * i + 1, 10 * i + 2, BARRIER, WORDS(5));
    }
    assert_string_equal(matches_at_end(builder), "old: 0@11-12\nnew: 0@21-22\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CT_FIXTURE_TEST(an_earlier_wildcard_takes_the_earlier_message),
        CT_FIXTURE_TEST(a_cancelled_receive_takes_no_message),
        CT_FIXTURE_TEST(a_wildcard_that_never_ends_casts_doubt),
        CT_FIXTURE_TEST(a_pause_never_pairs_backwards_or_in_silence),
        CT_FIXTURE_TEST(racing_threads_pair_by_size),
        CT_FIXTURE_TEST(prepared_operations_pair_as_they_were_prepared),
        CT_FIXTURE_TEST(absent_and_stuck_members_are_told_apart),
        CT_FIXTURE_TEST(ranks_of_an_inter_communicator_name_the_other_group),
        CT_FIXTURE_TEST(a_reused_handle_means_the_new_communicator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
