/* What carries an operation that has no plain kernel, on another device than 0, or while CUPTI comes and goes. */
#include "lib/resolve/gpu/fixture.h"

#define MILLISECOND UINT64_C(1000000)
#define NODE(graph, index) ((uint64_t)(graph) << 32 | (index))

static uint32_t all_gather(struct fixture *f)
{
    return ct_builder_function(f->builder, "ncclAllGather", CT_LIBRARY_NCCL, CT_OP_ALL_GATHER, CT_FLAG_ON_STREAM);
}

static void call_with_ticket(struct fixture *f, uint32_t key, uint64_t ticket)
{
    fixture_enter(f, key, fixture_args(ticket));
    NOTE(CT_NOTE_NCCL_TICKET, ticket, COMM);
    fixture_leave(f);
}

static void launch_announced(struct fixture *f, uint64_t correlation, uint64_t ticket)
{
    NOTE(CT_NOTE_NCCL_LAUNCH, COMM);
    NOTE(CT_NOTE_LAUNCH, correlation, CT_LAUNCH_KERNEL, STREAM);
    NOTE(CT_NOTE_NCCL_TASK, ticket, correlation, 2, 1, 1);
}

/* The one event that carries an operation of this count. */
static const struct ct_event *carrier_of(const struct fixture *f, size_t event_count, uint64_t count)
{
    const struct ct_event *found = NULL;
    for (size_t i = 0; i < event_count; i++) {
        for (uint32_t j = 0; j < f->events[i].operation_count; j++) {
            if (f->events[i].operations[j].count == count) {
                assert_null(found);
                found = &f->events[i];
            }
        }
    }
    assert_non_null(found);
    return found;
}

static void queue_on_default_stream(struct fixture *f, uint64_t correlation, uint64_t device)
{
    struct ct_args args = fixture_args(correlation);
    args.stream = 0;
    fixture_enter(f, f->functions.all_reduce, args);
    NOTE(CT_NOTE_LAUNCH, correlation, CT_LAUNCH_KERNEL, 0, 0, device + 1);
    fixture_leave(f);
}

/* Device 2 is stuck in a kernel, and device 5 in its collective. Device 0 has finished later work. */
static void each_device_has_its_own_default_stream_and_its_own_stuck_kernel(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, 0, 0, 2 + 1);
    queue_on_default_stream(f, 2, 2);
    queue_on_default_stream(f, 3, 5);
    NOTE(CT_NOTE_LAUNCH, 4, CT_LAUNCH_KERNEL, 0, 0, 0 + 1);
    f->now += 30 * SECOND;
    for (uint64_t unfinished = 1; unfinished <= 3; unfinished++)
        NOTE(CT_NOTE_KERNEL, 0, 0, unfinished);
    fixture_kernel(f, 4, 0, f->now, 10);

    size_t count = fixture_read(f, false);
    assert_int_equal(carrier_of(f, count, 2)->flags, CT_EVENT_UNTIMED | CT_EVENT_NOT_STARTED);
    assert_int_equal(carrier_of(f, count, 2)->location->device, 2);
    assert_int_equal(carrier_of(f, count, 3)->flags, CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT);
}

/* Device 0 waits in its collective. Only later did device 1 begin the kernel that its own collective is behind. */
static void a_kernel_that_was_seen_running_is_stuck_although_it_is_not_the_oldest(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    queue_on_default_stream(f, 1, 0);
    NOTE(CT_NOTE_LAUNCH, 2, CT_LAUNCH_KERNEL, 0, 0, 1 + 1);
    queue_on_default_stream(f, 3, 1);
    queue_on_default_stream(f, 4, 2);
    uint64_t begin = f->now;
    f->now += 3 * SECOND;
    NOTE(CT_NOTE_KERNEL, begin, 0, 2);
    NOTE(CT_NOTE_KERNEL, begin, 0, 4);
    fixture_kernel(f, 4, 0, begin, 2 * SECOND);

    size_t count = fixture_read(f, false);
    assert_int_equal(carrier_of(f, count, 1)->flags, CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT);
    assert_int_equal(carrier_of(f, count, 3)->flags, CT_EVENT_UNTIMED | CT_EVENT_NOT_STARTED);
    assert_int_equal(carrier_of(f, count, 4)->flags, 0);
}

/* The second launch is a batch with two records. */
static void launch_copies(struct fixture *f)
{
    for (uint64_t correlation = 11; correlation <= 13; correlation++)
        NOTE(CT_NOTE_LAUNCH, correlation, CT_LAUNCH_COPY);
}

static void record_copies(struct fixture *f, uint64_t begin)
{
    NOTE(CT_NOTE_COPY, begin, 1001, 11, 0, 0, 4, CT_COPY_HOST_TO_DEVICE);
    f->now += SECOND;
    NOTE(CT_NOTE_COPY, begin + 300 * MILLISECOND, MILLISECOND + 1, 12, 0, 1, 500, CT_COPY_PEER);
    NOTE(CT_NOTE_COPY, begin + 301 * MILLISECOND, MILLISECOND + 1, 12, 0, 0, 500, CT_COPY_PEER);
    NOTE(CT_NOTE_COPY, begin + 302 * MILLISECOND, 1001, 13, 0, 0, 4, CT_COPY_HOST_TO_DEVICE);
}

static void a_collective_on_the_copy_engines_lasts_from_its_first_copy_to_its_last(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_enter(f, all_gather(f), fixture_args(500));
    NOTE(CT_NOTE_LAUNCH, 10, CT_LAUNCH_COPY);
    NOTE(CT_NOTE_COPY, f->now, 11, 10, 0, 1, 64, CT_COPY_HOST_TO_DEVICE);
    launch_copies(f);
    fixture_leave(f);
    NOTE(CT_NOTE_LAUNCH, 14, CT_LAUNCH_KERNEL, STREAM);
    uint64_t begin = f->now;
    record_copies(f, begin);
    fixture_kernel(f, 14, 0, begin + 303 * MILLISECOND, 10);
    for (int i = 0; i < 10; i++, f->now += 100 * MILLISECOND)
        fixture_call(f, f->functions.group_end, (struct ct_args){0});

    assert_int_equal(fixture_read(f, true), 3);
    assert_int_equal(f->events[0].bytes, 64);
    assert_ptr_equal(carrier_of(f, 3, 500), &f->events[1]);
    assert_int_equal(f->events[1].end - f->events[1].begin, 302 * MILLISECOND + 1000);
    assert_int_equal(f->events[1].bytes, 1008);
    assert_ptr_equal(f->events[2].location, f->events[1].location);
    assert_false(fixture_has_warning(f, "moved"));
}

static void in_a_group_it_does_not_take_the_time_of_anothers_kernel(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_call(f, f->functions.group_start, (struct ct_args){0});
    fixture_call(f, all_gather(f), fixture_args(500));
    call_with_ticket(f, f->functions.all_reduce, 1);
    fixture_enter(f, f->functions.group_end, (struct ct_args){0});
    launch_announced(f, 1, 1);
    launch_copies(f);
    fixture_leave(f);
    fixture_kernel(f, 1, 0, f->now, 10);
    record_copies(f, f->now);

    assert_int_equal(fixture_read(f, true), 2);
    assert_int_equal(carrier_of(f, 2, 1)->region->kind, CT_REGION_KERNEL);
    assert_string_equal(carrier_of(f, 2, 500)->region->name, "NCCL copies");
}

static void in_a_graph_it_is_untimed(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    struct ct_args args = fixture_args(500);
    args.flags = CT_FLAG_CAPTURED;
    fixture_enter(f, all_gather(f), args);
    for (uint64_t i = 1; i <= 2; i++) {
        NOTE(CT_NOTE_LAUNCH, i, CT_LAUNCH_COPY);
        NOTE(CT_NOTE_GRAPH_NODE, NODE(1, i));
    }
    fixture_leave(f);
    NOTE(CT_NOTE_GRAPH_CLONE, NODE(2, 2), NODE(1, 2));
    NOTE(CT_NOTE_LAUNCH, 3, CT_LAUNCH_GRAPH, STREAM, 2);
    NOTE(CT_NOTE_COPY, f->now, 11, 3, NODE(2, 2), 0, 4, CT_COPY_HOST_TO_DEVICE);

    assert_int_equal(carrier_of(f, fixture_read(f, true), 500)->flags, CT_EVENT_REPLAYED | CT_EVENT_UNTIMED);
}

/* Operation 1 has a kernel that NCCL does not announce, 2 has none at all, and 4 and 5 are a group with one of each. */
static void an_unannounced_operation_never_rides_on_the_next_ones_kernel(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    call_with_ticket(f, f->functions.all_reduce, 1);
    ct_builder_thread(f->builder, 1);
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, STREAM);
    ct_builder_thread(f->builder, 0);
    call_with_ticket(f, f->functions.all_reduce, 2);
    NOTE(CT_NOTE_LAUNCH, 2, CT_LAUNCH_KERNEL, STREAM);
    call_with_ticket(f, f->functions.all_reduce, 3);
    ct_builder_thread(f->builder, 1);
    launch_announced(f, 3, 3);
    ct_builder_thread(f->builder, 0);
    fixture_call(f, f->functions.group_start, (struct ct_args){0});
    call_with_ticket(f, f->functions.all_reduce, 4);
    call_with_ticket(f, f->functions.all_reduce, 5);
    fixture_call(f, f->functions.group_end, (struct ct_args){0});
    ct_builder_thread(f->builder, 1);
    launch_announced(f, 4, 4);
    NOTE(CT_NOTE_LAUNCH, 5, CT_LAUNCH_KERNEL, STREAM);
    for (uint64_t i = 1; i <= 5; i++)
        fixture_kernel(f, i, 0, f->now, 10 * i);

    size_t count = fixture_read(f, true);
    for (uint64_t i = 1; i <= 5; i++) {
        const struct ct_event *carrier = carrier_of(f, count, i);
        assert_int_equal(carrier->flags, i == 2 ? CT_EVENT_UNTIMED : 0);
        assert_true(i == 2 || carrier->end - carrier->begin == (int64_t)(10 * i));
    }
}

/* Operation 1 is launched as a sample ends, 2 between samples, and 3 as the next begins. */
static void every_operation_is_timed_once_across_the_edges_of_samples(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_NCCL_TIMING, 0);
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    for (uint64_t i = 1; i <= 3; i++, f->now += SECOND) {
        fixture_enter(f, f->functions.all_reduce, fixture_args(i));
        NOTE(CT_NOTE_NCCL_TICKET, i, COMM);
        NOTE(CT_NOTE_NCCL_LAUNCH, COMM);
        if (i == 1)
            NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, STREAM);
        if (i != 2)
            DEFINE(CT_DEFINE_GPU_TIMING, i == 3, 1);
        NOTE(CT_NOTE_NCCL_TASK, i, i, 2, 1, 1, i);
        fixture_leave(f);
        uint64_t begin = f->now += 1000;
        f->now += 9000;
        NOTE(CT_NOTE_NCCL_FINISHED, i, COMM, begin + 77 * SECOND, 10000, 1);
        if (i == 1)
            fixture_kernel(f, 1, 0, begin, 10500);
    }

    assert_int_equal(fixture_read(f, false), 3);
    for (size_t i = 0; i < 3; i++) {
        assert_ptr_equal(carrier_of(f, 3, i + 1), &f->events[i]);
        assert_int_equal(f->events[i].flags, 0);
        assert_int_equal(f->events[i].end - f->events[i].begin, i == 0 ? 10500 : 10000);
    }
}

static void replays_keep_their_numbers_while_another_tool_has_cupti(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    struct ct_args args = fixture_args(1);
    args.flags = CT_FLAG_CAPTURED;
    fixture_enter(f, f->functions.all_reduce, args);
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, STREAM);
    NOTE(CT_NOTE_GRAPH_NODE, NODE(1, 0));
    fixture_leave(f);
    NOTE(CT_NOTE_GRAPH_CLONE, NODE(2, 0), NODE(1, 0));
    DEFINE(CT_DEFINE_GPU_TIMING, 0);
    NOTE(CT_NOTE_LAUNCH, 2, CT_LAUNCH_GRAPH, STREAM, 2, 1, true);
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    NOTE(CT_NOTE_LAUNCH, 3, CT_LAUNCH_GRAPH, STREAM, 2, 1);
    fixture_kernel(f, 3, NODE(2, 0), f->now, 10);

    assert_int_equal(fixture_read(f, false), 2);
    assert_int_equal(f->events[0].flags, CT_EVENT_REPLAYED | CT_EVENT_UNTIMED);
    assert_int_equal(f->events[1].operations[0].sequence, CT_FIRST_REPLAY + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_device_has_its_own_default_stream_and_its_own_stuck_kernel),
        TEST(a_kernel_that_was_seen_running_is_stuck_although_it_is_not_the_oldest),
        TEST(a_collective_on_the_copy_engines_lasts_from_its_first_copy_to_its_last),
        TEST(in_a_group_it_does_not_take_the_time_of_anothers_kernel),
        TEST(in_a_graph_it_is_untimed),
        TEST(an_unannounced_operation_never_rides_on_the_next_ones_kernel),
        TEST(every_operation_is_timed_once_across_the_edges_of_samples),
        TEST(replays_keep_their_numbers_while_another_tool_has_cupti),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
