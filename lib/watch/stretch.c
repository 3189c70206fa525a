#include "lib/watch/stretch.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/clock.h"

#define SECOND 1000000000LL

/* A stretch has at least so much time and so many steps. Each halving takes half of both. */
#define USUAL_NS (32 * SECOND)
#define USUAL_STEPS 96
#define LEAST_STEPS 16
#define MOST_HALVINGS 3

/* A look that costs more makes the stretch shorter, and one that costs a quarter of it makes it longer again. */
#define BUDGET_NS (SECOND / 2)

/* Counting the steps from the start takes at most one part in so many of the time. */
#define COUNTING_PARTS 20

/* No look is made meanwhile, so a count that took longer is not repeated if it has found steps. */
#define LONG_COUNT_NS (2 * SECOND)

static int64_t length_of(const struct ct_stretch *stretch)
{
    return MAX(USUAL_NS >> stretch->halvings, MAX(USUAL_STEPS >> stretch->halvings, LEAST_STEPS) * stretch->step_ns);
}

/* The last step may still get longer, so the one before it is remembered. */
static void remember_step(struct ct_stretch *stretch, const struct ct_trace_info *info, const struct ct_steps *steps)
{
    if (arrlen(steps->rows) < 2)
        return;
    const struct ct_step_row *row = &arrlast(steps->rows) - 1;
    stretch->step = row->step;
    stretch->step_date = ct_stretch_date(info, row->begin);
    stretch->step_length = row->ns / (int64_t)row->steps;
    stretch->step_ns = MAX(steps->median_ns, 0);
}

/* While a job hangs or pauses, the stretch stays with its last steps, unless what follows them costs too much. */
static uint64_t choose_begin(const struct ct_stretch *stretch, const struct ct_trace_info *info, bool is_too_dear)
{
    uint64_t end = ct_stretch_date(info, info->duration), length = (uint64_t)length_of(stretch);
    if (stretch->step_date != 0)
        end = is_too_dear ? MAX(stretch->step_date, end - MIN(end, length)) : stretch->step_date;
    return MAX(end - MIN(end, length), 1);
}

static bool lacks_start(const struct ct_trace_info *info)
{
    return info->processes[0].kept_from != 0 || info->processes[info->process_count - 1].kept_from != 0;
}

/* Reads the whole of the processes in which steps are looked for. If their oldest events are gone, a count that has
 * been carried along is better than this one. */
static void count_steps(struct ct_stretch *stretch, const char *folder, struct ct_trace_options options)
{
    uint64_t began = ct_clock_monotonic_ns();
    struct ct_trace *trace;
    struct ct_error error;
    options.skip = (struct ct_skip){.kind = CT_SKIP_TO_END, .spares_first_and_last = true};
    if (!ct_trace_open(&folder, 1, &options, &trace, &error))
        return;

    const struct ct_trace_info *info = ct_trace_info(trace);
    if (stretch->step_date == 0 || !lacks_start(info)) {
        struct ct_steps steps;
        ct_steps_find(trace, &(struct ct_step_choice){.last = UINT64_MAX, .window = {INT64_MIN, INT64_MAX}}, &steps);
        bool is_first = stretch->step_date == 0;
        remember_step(stretch, info, &steps);
        if (is_first)
            stretch->begin = choose_begin(stretch, info, false);
        ct_steps_free(&steps);
    }
    uint64_t cost = ct_clock_monotonic_ns() - began;
    stretch->is_count_in_doubt = false;
    if (stretch->step_date == 0)
        stretch->count_due_ns = began + MAX(COUNTING_PARTS * cost, (uint64_t)info->duration / 2);
    else
        stretch->count_due_ns = cost < LONG_COUNT_NS ? began + COUNTING_PARTS * cost : UINT64_MAX;
    ct_trace_close(trace);
}

bool ct_stretch_open(struct ct_stretch *stretch, const char *folder, unsigned thread_count, struct ct_trace **trace,
                     struct ct_error *error)
{
    struct ct_trace_options options = {.thread_count = thread_count};
    if (stretch->begin == 0 || (stretch->is_count_in_doubt && ct_clock_monotonic_ns() >= stretch->count_due_ns))
        count_steps(stretch, folder, options);
    options.skip = (struct ct_skip){.kind = CT_SKIP_TO_END, .before_ns = stretch->begin};
    return ct_trace_open(&folder, 1, &options, trace, error);
}

/* If the known step is not found again, as when the program has gone on to another loop, the count goes on from it. */
static uint64_t count_steps_before(struct ct_stretch *stretch, struct ct_trace *trace)
{
    const struct ct_trace_info *info = ct_trace_info(trace);
    if (!lacks_start(info))
        return 0;
    if (stretch->step_date == 0) {
        stretch->is_count_in_doubt = true;
        return 0;
    }

    struct ct_steps steps;
    int64_t known = ct_stretch_time(info, stretch->step_date), length = stretch->step_length;
    ct_steps_find(trace, &(struct ct_step_choice){.last = UINT64_MAX, .window = {known - length / 2, INT64_MAX}},
                  &steps);
    uint64_t number = stretch->step + 1, read = steps.count;
    if (steps.rows != NULL) {
        int64_t found = steps.rows->ns / (int64_t)steps.rows->steps;
        bool is_same = steps.rows->begin <= known + length / 2;
        stretch->is_count_in_doubt |= !is_same || found > 2 * length || found < length / 2;
        number -= is_same;
        read = steps.rows->step;
    }
    stretch->is_count_in_doubt |= steps.rows == NULL;
    ct_steps_free(&steps);
    return number - MIN(number, read);
}

struct ct_selection ct_stretch_select(struct ct_stretch *stretch, struct ct_trace *trace)
{
    const struct ct_trace_info *info = ct_trace_info(trace);
    int64_t begin = stretch->begin != 0 ? ct_stretch_time(info, stretch->begin) : 0;
    for (size_t i = 0; i < info->process_count; i++)
        begin = MAX(begin, info->processes[i].kept_from);
    begin = MIN(begin, info->duration - 1);
    return (struct ct_selection){.window = {begin > 0 ? begin : INT64_MIN, INT64_MAX},
                                 .steps_before = count_steps_before(stretch, trace)};
}

void ct_stretch_advance(struct ct_stretch *stretch, const struct ct_analysis *analysis, int64_t cost_ns)
{
    const struct ct_trace_info *info = ct_trace_info(analysis->trace);
    bool is_too_dear = cost_ns > BUDGET_NS;
    if (is_too_dear && stretch->halvings < MOST_HALVINGS)
        stretch->halvings++;
    else if (cost_ns < BUDGET_NS / 4 && stretch->halvings > 0)
        stretch->halvings--;
    /* The first steps that are seen after a checkpoint need not be the first of the run. */
    if (stretch->step_date == 0 && analysis->steps.rows != NULL && lacks_start(info)) {
        stretch->is_count_in_doubt = true;
        stretch->count_due_ns = 0;
    }
    remember_step(stretch, info, &analysis->steps);
    stretch->begin = MAX(stretch->begin, choose_begin(stretch, info, is_too_dear));
}
