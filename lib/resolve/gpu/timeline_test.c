/* Records that come late, out of order, wrong or never. */
#include <stdlib.h>

#include "lib/resolve/gpu/fixture.h"

static void launch_all_reduce(struct fixture *f, uint64_t correlation, uint64_t stream)
{
    struct ct_args args = fixture_args(correlation);
    args.stream = stream;
    fixture_enter(f, f->functions.all_reduce, args);
    NOTE(CT_NOTE_LAUNCH, correlation, CT_LAUNCH_KERNEL, stream);
    fixture_leave(f);
}

static void assert_valid(const struct fixture *f, size_t count)
{
    int64_t ends[4096] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct ct_event *event = &f->events[i];
        assert_in_range(event->location->index, 0, CT_LENGTH(ends) - 1);
        assert_true(ends[event->location->index] <= event->begin && event->begin <= event->end);
        assert_true(event->cause.launched <= event->begin);
        assert_non_null(event->region);
        ends[event->location->index] = event->end;
    }
}

static void records_out_of_order_come_out_in_order(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    for (uint64_t i = 1; i <= 3; i++)
        NOTE(CT_NOTE_LAUNCH, i, CT_LAUNCH_KERNEL, STREAM);
    uint64_t begin = f->now;
    for (uint64_t i = 3; i >= 1; i--, f->now += SECOND)
        fixture_kernel(f, i, 0, begin + 100 * i, i);

    assert_int_equal(fixture_read(f, true), 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(f->events[i].end - f->events[i].begin, i + 1);
        assert_string_equal(f->events[i].location->name, "stream 7");
    }
    assert_false(fixture_has_warning(f, "GPU"));
}

static void a_record_before_its_launch_moves_and_one_that_overlaps_gets_a_lane(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    for (uint64_t i = 1; i <= 3; i++)
        NOTE(CT_NOTE_LAUNCH, i, CT_LAUNCH_KERNEL, STREAM);
    uint64_t first_launch = f->now - 2000;
    fixture_kernel(f, 1, 0, first_launch - 50, 5000);
    fixture_kernel(f, 2, 0, first_launch + 4950, 5000);
    fixture_kernel(f, 3, 0, first_launch + 7000, 5000);

    assert_int_equal(fixture_read(f, true), 3);
    assert_valid(f, 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(f->events[i].end - f->events[i].begin, 5000);
        assert_string_equal(f->events[i].location->name, i < 2 ? "stream 7" : "stream 7 (2)");
    }
    assert_true(fixture_has_warning(f, "2 GPU records were moved"));
}

static void a_record_without_times_leaves_its_operation_untimed(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    launch_all_reduce(f, 1, STREAM);
    NOTE(CT_NOTE_KERNEL, 0, 0, 1);

    assert_int_equal(fixture_read(f, true), 1);
    assert_int_equal(f->events[0].flags, CT_EVENT_UNTIMED);
    assert_string_equal(f->events[0].region->name, "ncclAllReduce");
}

static void a_kernel_that_waits_ten_minutes_keeps_its_call(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    launch_all_reduce(f, 1, STREAM);
    uint64_t begin = f->now;
    for (uint64_t i = 2; i < 602; i++, f->now += SECOND) {
        NOTE(CT_NOTE_LAUNCH, i, CT_LAUNCH_KERNEL, OTHER_STREAM);
        NOTE(CT_NOTE_KERNEL, f->now, 10, i, 0, 1);
    }
    fixture_kernel(f, 1, 0, begin, 600 * SECOND);

    assert_int_equal(fixture_read(f, true), 601);
    size_t found = 0;
    for (size_t i = 0; i < 601; i++)
        found += f->events[i].operation_count == 1 && f->events[i].end - f->events[i].begin == 600 * SECOND;
    assert_int_equal(found, 1);
}

static void operations_outlive_the_hand_over_of_cupti(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    launch_all_reduce(f, 1, STREAM);
    DEFINE(CT_DEFINE_GPU_TIMING, 0);
    fixture_call(f, f->functions.all_reduce, fixture_args(2));
    f->now += 60 * SECOND;

    assert_int_equal(fixture_read(f, false), 2);
    assert_int_equal(f->events[0].flags, CT_EVENT_UNTIMED);
    assert_int_equal(f->events[1].flags, CT_EVENT_UNTIMED);
}

static void a_hung_process_tells_how_far_each_operation_got(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    launch_all_reduce(f, 1, STREAM);
    fixture_kernel(f, 1, 0, f->now, 10);
    launch_all_reduce(f, 2, STREAM);
    launch_all_reduce(f, 3, STREAM);
    NOTE(CT_NOTE_LAUNCH, 99, CT_LAUNCH_KERNEL, OTHER_STREAM);
    launch_all_reduce(f, 4, OTHER_STREAM);
    launch_all_reduce(f, 5, 0xc000);
    f->now += 60 * SECOND;
    NOTE(CT_NOTE_KERNEL, 0, 0, 99);
    fixture_enter(f, f->functions.all_reduce, fixture_args(6));

    const uint32_t queued = CT_EVENT_UNTIMED | CT_EVENT_NOT_STARTED;
    const uint32_t expected[] = {0, CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT, queued, queued, CT_EVENT_UNTIMED, queued};
    assert_int_equal(fixture_read(f, false), CT_LENGTH(expected));
    for (size_t i = 0; i < CT_LENGTH(expected); i++) {
        assert_int_equal(f->events[i].operations[0].sequence, i + 1);
        assert_int_equal(f->events[i].flags, expected[i]);
    }
}

static void more_launches_than_are_remembered_lose_no_operation(void **state)
{
    const size_t count = 300000;
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    for (uint64_t i = 1; i <= count; i++)
        launch_all_reduce(f, i, STREAM);
    assert_int_equal(fixture_read(f, true), count);
    assert_valid(f, count);
}

static void add_random_note(struct fixture *f, unsigned *seed)
{
    static const unsigned kinds[] = {CT_NOTE_LAUNCH,       CT_NOTE_LAUNCH,    CT_NOTE_GRAPH_NODE, CT_NOTE_GRAPH_CLONE,
                                     CT_NOTE_KERNEL,       CT_NOTE_COPY,      CT_NOTE_MIGRATION,  CT_NOTE_NCCL_TICKET,
                                     CT_NOTE_NCCL_LAUNCH,  CT_NOTE_NCCL_TASK, CT_NOTE_NCCL_TASK,  CT_NOTE_NCCL_STARTED,
                                     CT_NOTE_NCCL_FINISHED};
    struct ct_words words;
    for (size_t i = 0; i < CT_WORD_COUNT; i++) {
        const uint64_t odd[] = {f->now, UINT64_MAX, 1ULL << 32, 1ULL << 63};
        words.at[i] = rand_r(seed) % 8 == 0 ? odd[rand_r(seed) % 4] : (uint64_t)rand_r(seed) % 4;
    }
    fixture_note(f, kinds[(size_t)rand_r(seed) % CT_LENGTH(kinds)], words);
}

/* Whatever the notes say, events are valid and no operation is shown twice. */
static void random_notes_give_a_valid_timeline(void **state)
{
    enum {
        STEPS = 200000
    };
    struct fixture *f = *state;
    const uint32_t keys[] = {f->functions.all_reduce,  f->functions.send,      f->functions.gemm,
                             f->functions.group_start, f->functions.group_end, f->functions.group_end};
    unsigned seed = 1;
    bool is_open[2] = {false, false};
    DEFINE(CT_DEFINE_NCCL_TIMING, 0);
    for (int step = 0; step < STEPS; step++) {
        unsigned thread = (unsigned)rand_r(&seed) % 2;
        ct_builder_thread(f->builder, thread);
        f->now += rand_r(&seed) % 200 == 0 ? 4 * SECOND : 0;
        if (rand_r(&seed) % 2000 == 0)
            DEFINE(CT_DEFINE_GPU_TIMING, rand_r(&seed) % 3 != 0);
        struct ct_args args = fixture_args((uint64_t)rand_r(&seed) % 3);
        args.flags = rand_r(&seed) % 3 == 0 ? CT_FLAG_CAPTURED : 0;
        if (rand_r(&seed) % 4 != 0)
            add_random_note(f, &seed);
        else if ((is_open[thread] = !is_open[thread]))
            fixture_enter(f, keys[(size_t)rand_r(&seed) % CT_LENGTH(keys)], args);
        else
            fixture_leave(f);
    }

    size_t count = fixture_read(f, false);
    assert_valid(f, count);
    static bool is_shown[4 * STEPS];
    for (size_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < f->events[i].operation_count; j++) {
            uint64_t id = f->events[i].operations[j].id;
            assert_in_range(id, 1, CT_LENGTH(is_shown) - 1);
            assert_false(is_shown[id]);
            is_shown[id] = true;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(records_out_of_order_come_out_in_order),
        TEST(a_record_before_its_launch_moves_and_one_that_overlaps_gets_a_lane),
        TEST(a_record_without_times_leaves_its_operation_untimed),
        TEST(a_kernel_that_waits_ten_minutes_keeps_its_call),
        TEST(operations_outlive_the_hand_over_of_cupti),
        TEST(a_hung_process_tells_how_far_each_operation_got),
        TEST(more_launches_than_are_remembered_lose_no_operation),
        TEST(random_notes_give_a_valid_timeline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
