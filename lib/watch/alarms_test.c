/* Feeds the alarms with made-up looks at a job whose steps take a second. */
#include "lib/watch/alarms.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "lib/base/array.h"
#include "lib/table/wording.h"

#define SECOND 1000000000LL
#define STRETCH 20

static struct ct_alarms alarms;
static char *told; /* such as "finding 1 at 23; " */
static int steps;

static void tell(void *context, json_t *event)
{
    (void)context;
    ct_wording_append(&told, "%s %lld at %d; ", json_string_value(json_object_get(event, "event")),
                      json_integer_value(json_object_get(event, "id")), steps);
}

static int begin(void **state)
{
    (void)state;
    alarms = (struct ct_alarms){.tell = tell};
    steps = STRETCH;
    ct_wording_append(&told, "%s", "");
    return 0;
}

static int end(void **state)
{
    (void)state;
    ct_alarms_free(&alarms);
    arrfree(told);
    return 0;
}

struct fault {
    const char *name; /* NULL for none */
    enum ct_finding_kind kind;
    enum ct_slow_cause cause;
    int32_t rank, other; /* the second counts if it is higher */
    int first, last;     /* steps; a `last` of 0 is the newest */
    int64_t step_ns;     /* what the rows say that steps take, if not a second */
};

static void look(struct fault fault)
{
    struct ct_trace_info info = {.realtime_ns = 1000 * SECOND};
    struct ct_analysis *analysis = ct_memory_allocate(1, sizeof *analysis);
    struct ct_report report = {.analysis = analysis};
    analysis->scope.info = &info;
    analysis->steps = (struct ct_steps){.count = (uint64_t)++steps, .median_ns = SECOND};
    for (int step = steps - STRETCH; step < steps; step++)
        arrput(analysis->steps.rows, ((struct ct_step_row){(uint64_t)step, 1, step * SECOND,
                                                           .ns = fault.step_ns != 0 ? fault.step_ns : SECOND}));

    int last = fault.last != 0 ? fault.last : steps - 1;
    struct ct_slowness slowness = {
        .steps = (uint64_t)(last + 1 - fault.first), .usual_ns = SECOND / 2, .step_ns = SECOND};
    struct ct_finding finding = {fault.kind,
                                 fault.cause,
                                 fault.rank,
                                 .gain_ns = (last + 1 - fault.first) * SECOND / 2,
                                 .when = {fault.first * SECOND, (last + 1) * SECOND},
                                 .first_step = fault.first,
                                 .last_step = last,
                                 .details = &slowness};
    arrput(finding.ranks, fault.rank);
    if (fault.other > fault.rank)
        arrput(finding.ranks, fault.other);
    if (fault.name != NULL) {
        arrput(analysis->findings, finding);
        arrput(report.findings, ((struct ct_finding_row){.kind = fault.name, .severity = "slow", .rank = fault.rank}));
    }
    struct ct_hang hang = {.verdict = CT_HANG_RUNNING, .is_live = true};
    ct_alarms_judge(&alarms, &(struct ct_sighting){.report = &report, .hang = &hang});
    arrfree(finding.ranks);
    arrfree(report.findings);
    arrfree(analysis->findings);
    arrfree(analysis->steps.rows);
    free(analysis);
}

static void looks(int count, struct fault fault)
{
    while (count-- > 0)
        look(fault);
}

#define STRAGGLER(...) ((struct fault){.name = "straggler", .kind = CT_FINDING_STRAGGLER, __VA_ARGS__})
#define NOTHING ((struct fault){0})

static void what_one_look_alone_sees_raises_nothing(void **state)
{
    (void)state;
    for (int i = 0; i < 5; i++) {
        look(STRAGGLER(.rank = 1, .first = 15));
        look(NOTHING);
    }
    assert_string_equal(told, "");
}

static void a_finding_that_flickers_is_one_alarm_and_a_relapse_another(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        looks(2, STRAGGLER(.rank = 1, .first = 15));
        looks(3, NOTHING);
    }
    looks(10, STRAGGLER(.rank = 1, .first = 15, .last = 31));
    looks(2, STRAGGLER(.rank = 1, .first = 42));
    assert_string_equal(told, "finding 1 at 22; resolved 1 at 40; finding 2 at 47; ");
}

static void a_rank_that_joins_is_news_and_one_that_stays_is_not(void **state)
{
    (void)state;
    looks(2, STRAGGLER(.rank = 1, .first = 15));
    looks(12, STRAGGLER(.rank = 1, .other = 3, .first = 15));
    looks(9, STRAGGLER(.rank = 3, .first = 15));
    assert_string_equal(told, "finding 1 at 22; finding 2 at 24; resolved 1 at 42; ");
}

static void a_cause_that_is_found_later_is_told_once(void **state)
{
    (void)state;
    looks(3, STRAGGLER(.rank = 1, .first = 15));
    looks(3, STRAGGLER(.cause = CT_CAUSE_GPU_COMPUTE, .rank = 1, .first = 15));
    assert_string_equal(told, "finding 1 at 22; update 1 at 24; ");
}

static void a_slowdown_stands_while_steps_are_slow_though_no_look_can_see_it(void **state)
{
    (void)state;
    looks(2, (struct fault){"slowdown", CT_FINDING_SLOWDOWN, .first = 15});
    looks(100, NOTHING);
    assert_string_equal(told, "finding 1 at 22; ");
    looks(10, (struct fault){.step_ns = SECOND / 2});
    assert_string_equal(told, "finding 1 at 22; resolved 1 at 131; ");
}

static void only_a_stall_that_nobody_plans_is_an_alarm(void **state)
{
    (void)state;
    looks(3, (struct fault){"stall", CT_FINDING_STALL, CT_CAUSE_FILE_IO, .first = 10, .last = 16});
    looks(3, (struct fault){"stall", CT_FINDING_STALL, CT_CAUSE_CPU_CONTENTION, .first = 10, .last = 16});
    looks(3, (struct fault){"stall", CT_FINDING_STALL, CT_CAUSE_GARBAGE_COLLECTION, .first = 10, .last = 16});
    assert_string_equal(told, "finding 1 at 28; ");
}

static void stalls_without_end_are_an_alarm_whatever_their_cause(void **state)
{
    (void)state;
    looks(2, (struct fault){"stall", CT_FINDING_STALL, CT_CAUSE_BLOCKED, .first = 4, .last = 16});
    assert_string_equal(told, "finding 1 at 22; ");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        TEST(what_one_look_alone_sees_raises_nothing),
        TEST(a_finding_that_flickers_is_one_alarm_and_a_relapse_another),
        TEST(a_rank_that_joins_is_news_and_one_that_stays_is_not),
        TEST(a_cause_that_is_found_later_is_told_once),
        TEST(a_slowdown_stands_while_steps_are_slow_though_no_look_can_see_it),
        TEST(only_a_stall_that_nobody_plans_is_an_alarm),
        TEST(stalls_without_end_are_an_alarm_whatever_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
