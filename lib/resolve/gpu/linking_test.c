/* Which GPU work each operation rides on. */
#include "lib/resolve/gpu/fixture.h"

#define NODE(graph, index) ((uint64_t)(graph) << 32 | (index))

static struct ct_args on(uint64_t comm, uint64_t stream, uint64_t count)
{
    struct ct_args args = fixture_args(count);
    args.object = comm;
    args.stream = stream;
    return args;
}

static struct ct_args captured(uint64_t count)
{
    struct ct_args args = fixture_args(count);
    args.flags = CT_FLAG_CAPTURED;
    return args;
}

static void call_with_ticket(struct fixture *f, struct ct_args args, uint64_t ticket)
{
    fixture_enter(f, f->functions.all_reduce, args);
    NOTE(CT_NOTE_NCCL_TICKET, ticket, args.object);
    fixture_leave(f);
}

static void assert_carries(const struct ct_event *event, uint32_t operation_count, uint64_t first_count)
{
    assert_int_equal(event->operation_count, operation_count);
    assert_int_equal(event->operations[0].count, first_count);
}

static void an_operation_rides_on_its_kernel_and_not_on_set_up_work(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_enter(f, f->functions.all_reduce, fixture_args(64));
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_COPY);
    NOTE(CT_NOTE_LAUNCH, 2, CT_LAUNCH_KERNEL, STREAM);
    fixture_leave(f);
    uint64_t begin = f->now;
    NOTE(CT_NOTE_COPY, begin, 11, 1, 0, 1, 4096, CT_COPY_HOST_TO_DEVICE);
    fixture_kernel(f, 2, 0, begin + 100, 500);

    assert_int_equal(fixture_read(f, true), 2);
    const struct ct_event *copy = &f->events[0], *kernel = &f->events[1];
    assert_string_equal(copy->region->name, "copy host to device");
    assert_int_equal(copy->bytes, 4096);
    assert_int_equal(copy->operation_count, 0);
    assert_string_equal(kernel->region->name, "math::scale<float>");
    assert_string_equal(kernel->cause.function->name, "ncclAllReduce");
    assert_int_equal(kernel->cause.call, copy->cause.call);
    assert_int_equal(kernel->end - kernel->begin, 500);
    assert_carries(kernel, 1, 64);
    assert_int_equal(kernel->operations[0].sequence, 1);
    assert_int_equal(kernel->operations[0].phase, CT_PHASE_WHOLE);
}

static void a_product_counts_once_and_a_put_rides_on_its_copy(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_enter(f, f->functions.gemm, fixture_args(9));
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, STREAM);
    NOTE(CT_NOTE_LAUNCH, 2, CT_LAUNCH_KERNEL, STREAM);
    fixture_leave(f);
    fixture_enter(f, f->functions.put, fixture_args(8));
    NOTE(CT_NOTE_LAUNCH, 3, CT_LAUNCH_COPY);
    NOTE(CT_NOTE_LAUNCH, 4, CT_LAUNCH_KERNEL, STREAM);
    fixture_leave(f);
    uint64_t begin = f->now;
    for (uint64_t i = 1; i <= 4; i++)
        NOTE(i == 3 ? CT_NOTE_COPY : CT_NOTE_KERNEL, begin + 10 * i, 6, i);

    assert_int_equal(fixture_read(f, true), 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(f->events[i].operation_count, i % 2 == 0);
        assert_int_equal(f->events[i].cause.function->library, i < 2 ? CT_LIBRARY_CUBLAS : CT_LIBRARY_NVSHMEM);
    }
}

static void without_the_plugin_streams_tell_the_kernels_of_a_group_apart(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_call(f, f->functions.group_start, (struct ct_args){0});
    fixture_call(f, f->functions.all_reduce, on(COMM, STREAM, 1));
    fixture_call(f, f->functions.group_start, (struct ct_args){0});
    fixture_call(f, f->functions.all_reduce, on(OTHER_COMM, OTHER_STREAM, 2));
    fixture_call(f, f->functions.all_reduce, on(OTHER_COMM, 0xc000, 3));
    fixture_call(f, f->functions.group_end, (struct ct_args){0});
    fixture_enter(f, f->functions.group_end, (struct ct_args){0});
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, OTHER_STREAM);
    NOTE(CT_NOTE_LAUNCH, 2, CT_LAUNCH_KERNEL, STREAM);
    fixture_leave(f);
    fixture_kernel(f, 1, 0, f->now, 10);
    fixture_kernel(f, 2, 0, f->now, 10);

    assert_int_equal(fixture_read(f, true), 2);
    assert_carries(&f->events[0], 2, 2);
    assert_carries(&f->events[1], 1, 1);
    assert_string_equal(f->events[0].cause.function->name, "ncclGroupEnd");
    assert_false(fixture_has_warning(f, "several kernels"));
}

static void split_group(struct fixture *f, bool has_plugin)
{
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_call(f, f->functions.group_start, (struct ct_args){0});
    call_with_ticket(f, fixture_args(1), has_plugin ? 1 : 0);
    call_with_ticket(f, fixture_args(2), has_plugin ? 2 : 0);
    fixture_enter(f, f->functions.group_end, (struct ct_args){0});
    for (uint64_t i = 1; i <= 2; i++) {
        NOTE(CT_NOTE_LAUNCH, i, CT_LAUNCH_KERNEL, STREAM);
        if (has_plugin)
            NOTE(CT_NOTE_NCCL_TASK, 3 - i, i, i, 3, 16);
    }
    fixture_leave(f);
    fixture_kernel(f, 1, 0, f->now, 10);
    fixture_kernel(f, 2, 0, f->now, 10);
    assert_int_equal(fixture_read(f, true), 2);
}

static void the_plugin_tells_how_a_group_was_split(void **state)
{
    struct fixture *f = *state;
    split_group(f, true);
    assert_carries(&f->events[0], 1, 2);
    assert_carries(&f->events[1], 1, 1);
    assert_string_equal(f->events[0].operations[0].algorithm, "TREE");
    assert_string_equal(f->events[1].operations[0].algorithm, "RING");
    assert_string_equal(f->events[1].operations[0].protocol, "SIMPLE");
    assert_int_equal(f->events[1].operations[0].channels, 16);
}

static void a_guess_is_reported(void **state)
{
    struct fixture *f = *state;
    split_group(f, false);
    assert_carries(&f->events[1], 2, 1);
    assert_true(fixture_has_warning(f, "2 NCCL operations ran in one of several kernels"));
}

static void a_non_blocking_launch_on_another_thread_finds_its_call(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_call(f, f->functions.all_reduce, fixture_args(1));
    ct_builder_thread(f->builder, 1);
    f->now += 30 * SECOND;
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, OTHER_STREAM);
    NOTE(CT_NOTE_LAUNCH, 2, CT_LAUNCH_KERNEL, STREAM);
    fixture_kernel(f, 1, 0, f->now, 10);
    fixture_kernel(f, 2, 0, f->now, 10);

    assert_int_equal(fixture_read(f, true), 2);
    assert_int_equal(f->events[0].cause.call, 0);
    assert_carries(&f->events[1], 1, 1);
    assert_string_equal(f->events[1].cause.function->name, "ncclAllReduce");
    assert_int_equal(f->events[1].cause.location->index, 0);
}

static void an_operation_that_launched_nothing_does_not_take_the_programs_kernel(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    fixture_call(f, f->functions.send, fixture_args(1));
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, STREAM);
    fixture_kernel(f, 1, 0, f->now, 10);

    assert_int_equal(fixture_read(f, false), 2);
    assert_int_equal(f->events[0].flags, CT_EVENT_UNTIMED);
    assert_int_equal(f->events[1].operation_count, 0);
}

static void capture(struct fixture *f, uint32_t key, uint64_t index)
{
    fixture_enter(f, key, captured(index + 1));
    NOTE(CT_NOTE_GRAPH_NODE, NODE(1, index + 100));
    NOTE(CT_NOTE_LAUNCH, 1 + index, CT_LAUNCH_KERNEL, STREAM);
    NOTE(CT_NOTE_GRAPH_NODE, NODE(1, index));
    NOTE(CT_NOTE_GRAPH_NODE, NODE(1, index + 200));
    fixture_leave(f);
    NOTE(CT_NOTE_GRAPH_CLONE, NODE(2, index), NODE(1, index));
}

static void each_replay_runs_the_captured_calls(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    capture(f, f->functions.all_reduce, 0);
    capture(f, f->functions.gemm, 1);
    for (uint64_t replay = 0; replay < 1000; replay++) {
        NOTE(CT_NOTE_LAUNCH, 10 + replay, CT_LAUNCH_GRAPH, STREAM, replay < 500 ? 2 : 0);
        for (uint64_t index = 0; index < 3; index++)
            fixture_kernel(f, 10 + replay, NODE(2, index), f->now, 10);
    }

    assert_int_equal(fixture_read(f, true), 3000);
    for (size_t replay = 0; replay < 1000; replay++) {
        const struct ct_event *node = &f->events[3 * replay];
        assert_carries(&node[0], 1, 1);
        assert_int_equal(node[0].flags, CT_EVENT_REPLAYED);
        assert_int_equal(node[0].operations[0].sequence, CT_FIRST_REPLAY + replay);
        assert_int_equal(node[0].cause.call, f->events[0].cause.call);
        assert_int_equal(node[0].cause.launched, node[0].begin);
        assert_int_equal(node[1].operation_count, 1);
        assert_string_equal(node[1].cause.function->name, "cublasSgemm");
        assert_int_equal(node[2].operation_count, 0);
        assert_int_equal(node[2].cause.launched, node[0].begin);
    }
}

static void a_lost_replay_keeps_its_number(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    capture(f, f->functions.all_reduce, 0);
    NOTE(CT_NOTE_LAUNCH, 10, CT_LAUNCH_GRAPH, STREAM, 2);
    NOTE(CT_NOTE_LAUNCH, 11, CT_LAUNCH_GRAPH, STREAM, 2);
    fixture_kernel(f, 11, NODE(2, 0), f->now, 10);

    assert_int_equal(fixture_read(f, true), 2);
    assert_int_equal(f->events[0].flags, CT_EVENT_REPLAYED | CT_EVENT_UNTIMED);
    assert_int_equal(f->events[1].operations[0].sequence, CT_FIRST_REPLAY + 1);
}

/* The GPU's clock is 77 s ahead, and notes come 3 microseconds late or more. */
static void the_plugins_times_lie_inside_a_fused_kernel(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    DEFINE(CT_DEFINE_NCCL_TIMING, 0);
    fixture_call(f, f->functions.group_start, (struct ct_args){0});
    call_with_ticket(f, fixture_args(1), 1);
    call_with_ticket(f, fixture_args(2), 2);
    fixture_enter(f, f->functions.group_end, (struct ct_args){0});
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, STREAM);
    NOTE(CT_NOTE_NCCL_TASK, 1, 1, 2, 1, 2, 1);
    NOTE(CT_NOTE_NCCL_TASK, 2, 1, 2, 1, 2, 2);
    fixture_leave(f);
    uint64_t begin = f->now, gpu = begin + 77 * SECOND;
    f->now += 2000;
    NOTE(CT_NOTE_NCCL_STARTED, 1, COMM, gpu);
    f->now += 90000;
    NOTE(CT_NOTE_NCCL_FINISHED, 1, COMM, gpu, 10000, 1);
    NOTE(CT_NOTE_NCCL_FINISHED, 1, COMM, gpu, 20000, 1);
    NOTE(CT_NOTE_NCCL_FINISHED, 2, COMM, gpu + 20000, 50000, 2);
    fixture_kernel(f, 1, 0, begin, 100000);

    assert_int_equal(fixture_read(f, true), 1);
    const struct ct_operation *operations = f->events[0].operations;
    assert_in_range(operations[0].gpu_begin - f->events[0].begin, 0, 3100);
    assert_in_range(operations[0].gpu_end - operations[0].gpu_begin, 20000, 20001);
    assert_in_range(operations[1].gpu_begin - f->events[0].begin, 20000, 23100);
    assert_int_equal(operations[1].gpu_end, f->events[0].end);
}

/* NCCL reports the end of a group of messages once its first thread is done. */
static const struct ct_event *read_group_without_record(struct fixture *f, uint64_t lives_on)
{
    DEFINE(CT_DEFINE_GPU_TIMING, 1);
    DEFINE(CT_DEFINE_NCCL_TIMING, 0);
    fixture_call(f, f->functions.group_start, (struct ct_args){0});
    for (uint64_t ticket = 1; ticket <= 2; ticket++) {
        fixture_enter(f, ticket == 1 ? f->functions.send : f->functions.recv, fixture_args(1));
        NOTE(CT_NOTE_NCCL_TICKET, ticket, COMM);
        fixture_leave(f);
    }
    fixture_enter(f, f->functions.group_end, (struct ct_args){0});
    NOTE(CT_NOTE_LAUNCH, 1, CT_LAUNCH_KERNEL, STREAM);
    NOTE(CT_NOTE_NCCL_TASK, 1, 1, 0, 0, 1, 1);
    NOTE(CT_NOTE_NCCL_TASK, 2, 1, 0, 0, 1, 2);
    fixture_leave(f);
    f->now += 3 * SECOND;
    for (uint64_t task = 1; task <= 2; task++)
        NOTE(CT_NOTE_NCCL_FINISHED, task, COMM, 77 * SECOND, 10000, 1);
    f->now += lives_on;
    NOTE(CT_NOTE_KERNEL, 0, 0, 99);
    assert_int_equal(fixture_read(f, false), 1);
    return f->events;
}

static void a_group_whose_record_is_overdue_still_runs(void **state)
{
    const struct ct_event *kernel = read_group_without_record(*state, 5 * SECOND);
    assert_int_equal(kernel->flags, CT_EVENT_CUT_SHORT);
    assert_true(kernel->end - kernel->begin >= (int64_t)(5 * SECOND));
}

static void a_group_whose_record_may_yet_come_keeps_the_plugins_times(void **state)
{
    const struct ct_event *kernel = read_group_without_record(*state, SECOND);
    assert_int_equal(kernel->flags, CT_EVENT_MAY_END_LATER);
    assert_in_range(kernel->end - kernel->begin, 10000, 10001);
}

/* The second replay gets the times of the first, and after that nothing is believed. */
static void times_that_cannot_be_true_are_left_out(void **state)
{
    struct fixture *f = *state;
    DEFINE(CT_DEFINE_NCCL_TIMING, 0);
    call_with_ticket(f, captured(1), 1);
    ct_builder_thread(f->builder, 1);
    uint64_t start = 0;
    for (uint64_t i = 1; i <= 3; i++, f->now += SECOND) {
        NOTE(CT_NOTE_NCCL_TASK, 1, i, 2, 1, 1, i);
        start = i == 2 ? start : f->now + 77 * SECOND;
        NOTE(CT_NOTE_NCCL_STARTED, i, COMM, start);
        NOTE(CT_NOTE_NCCL_FINISHED, i, COMM, start, 500, 1);
    }
    assert_int_equal(fixture_read(f, true), 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(f->events[i].flags, CT_EVENT_REPLAYED | (i == 0 ? 0 : CT_EVENT_UNTIMED));
    assert_true(fixture_has_warning(f, "2 operations lack NCCL's own times"));
}

static void add_messages(struct fixture *f, const char *peers, uint32_t key)
{
    for (struct ct_args args = fixture_args(1); *peers != '\0'; peers++) {
        args.peer = *peers - '0';
        fixture_call(f, key, args);
    }
}

static void groups_of_messages_are_labelled(void **state)
{
    static const char *const cases[][3] = {
        {"0", "0123", "gather"},  {"", "123", "gather"},    {"0123", "0", "scatter"}, {"123", "321", "all-to-all"},
        {"1", "3", "ring shift"}, {"2", "2", "ring shift"}, {"1", "1", NULL},         {"", "122", NULL},
        {"13", "13", NULL},       {"1", "123", NULL},       {"0", "0", NULL},
    };
    struct fixture *f = *state;
    for (size_t i = 0; i < CT_LENGTH(cases); i++) {
        fixture_call(f, f->functions.group_start, (struct ct_args){0});
        add_messages(f, cases[i][0], f->functions.send);
        add_messages(f, cases[i][1], f->functions.recv);
        fixture_call(f, f->functions.group_end, (struct ct_args){0});
    }
    assert_int_equal(fixture_read(f, true), CT_LENGTH(cases));
    for (size_t i = 0; i < CT_LENGTH(cases); i++)
        assert_string_equal(f->events[i].pattern ?: "none", cases[i][2] ?: "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_operation_rides_on_its_kernel_and_not_on_set_up_work),
        TEST(a_product_counts_once_and_a_put_rides_on_its_copy),
        TEST(without_the_plugin_streams_tell_the_kernels_of_a_group_apart),
        TEST(the_plugin_tells_how_a_group_was_split),
        TEST(a_guess_is_reported),
        TEST(a_non_blocking_launch_on_another_thread_finds_its_call),
        TEST(an_operation_that_launched_nothing_does_not_take_the_programs_kernel),
        TEST(each_replay_runs_the_captured_calls),
        TEST(a_lost_replay_keeps_its_number),
        TEST(the_plugins_times_lie_inside_a_fused_kernel),
        TEST(a_group_whose_record_is_overdue_still_runs),
        TEST(a_group_whose_record_may_yet_come_keeps_the_plugins_times),
        TEST(times_that_cannot_be_true_are_left_out),
        TEST(groups_of_messages_are_labelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
