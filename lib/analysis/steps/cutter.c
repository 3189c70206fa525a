#include "lib/analysis/steps/cutter.h"

#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/model/event.h"

#define MOST_WARM_UP 10
#define STEPS_AFTER_WARM_UP 20

struct ct_cutter ct_cutter_open(const struct ct_step_choice *choice)
{
    return (struct ct_cutter){.choice = choice, .begin = INT64_MIN, .stride = 1};
}

static void join_rows_in_pairs(struct ct_cutter *cutter)
{
    struct ct_step_row *rows = cutter->steps.rows;
    for (size_t i = 0; i < CT_MOST_STEP_ROWS / 2; i++) {
        struct ct_step_row joined = rows[2 * i];
        joined.steps += rows[2 * i + 1].steps;
        joined.ns += rows[2 * i + 1].ns;
        rows[i] = joined;
    }
    arrsetlen(cutter->steps.rows, CT_MOST_STEP_ROWS / 2);
    cutter->stride *= 2;
}

static void add_step(struct ct_cutter *cutter, int64_t begin, int64_t end)
{
    struct ct_steps *steps = &cutter->steps;
    const struct ct_step_choice *choice = cutter->choice;
    uint64_t step = MAX(steps->count, choice->steps_before);
    steps->count = step + 1;
    if (step < CT_EARLY_STEPS)
        cutter->early[step] = (double)(end - begin);
    if (step < choice->first || step > choice->last || begin < choice->window.begin || end > choice->window.end)
        return;

    ct_histogram_add(&cutter->lengths, end - begin, 1);
    if (arrlenu(steps->rows) == CT_MOST_STEP_ROWS && arrlast(steps->rows).steps == cutter->stride)
        join_rows_in_pairs(cutter);
    if (steps->rows == NULL || arrlast(steps->rows).steps == cutter->stride)
        arrput(steps->rows, ((struct ct_step_row){step, .begin = begin}));
    arrlast(steps->rows).steps++;
    arrlast(steps->rows).ns += end - begin;
}

void ct_cutter_cut(struct ct_cutter *cutter, int64_t time)
{
    time = MAX(time, cutter->begin);
    if (cutter->begin != INT64_MIN)
        add_step(cutter, cutter->begin, time);
    cutter->begin = time;
}

void ct_cutter_postpone(struct ct_cutter *cutter, int64_t time)
{
    struct ct_steps *steps = &cutter->steps;
    int64_t ns = time - cutter->begin;
    if (ns <= 0 || steps->count == 0)
        return;
    if (steps->count <= CT_EARLY_STEPS)
        cutter->early[steps->count - 1] += (double)ns;
    if (steps->rows != NULL && ct_steps_window(steps).end == cutter->begin)
        arrlast(steps->rows).ns += ns;
    cutter->begin = time;
}

void ct_cutter_trim(struct ct_cutter *cutter, int64_t time)
{
    struct ct_steps *steps = &cutter->steps;
    if (steps->rows != NULL && arrlast(steps->rows).step + arrlast(steps->rows).steps != steps->count) {
        steps->count -= cutter->begin >= time && ct_steps_window(steps).end < time;
        return;
    }
    while (arrlenu(steps->rows) > 0 && arrlast(steps->rows).steps == 1 && ct_steps_window(steps).end >= time)
        steps->count = arrpop(steps->rows).step;
    if (arrlenu(steps->rows) == 0)
        arrfree(steps->rows);
}

void ct_cutter_follow_gpu(struct ct_cutter *cutter, struct ct_trace *trace, const struct ct_process *process)
{
    struct ct_step_row *rows = cutter->steps.rows;
    struct ct_window all = ct_steps_window(&cutter->steps);
    /* By the row whose beginning they delay. */
    int64_t *ends = ct_memory_allocate(arrlenu(rows) + 1, sizeof *ends);
    struct ct_resolver *resolver = ct_resolver_open(trace, process);
    for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
        int64_t launched = event->cause.launched;
        if (event->kind != CT_EVENT_GPU || event->cause.location == NULL || launched >= all.end ||
            event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT))
            continue;
        int64_t *end = &ends[launched < all.begin ? 0 : ct_steps_row_at(&cutter->steps, launched) - rows + 1];
        *end = MAX(*end, event->end);
    }
    ct_resolver_close(resolver);

    int64_t begin = MAX(all.begin, ends[0]);
    for (size_t i = 0; i < arrlenu(rows); i++) {
        int64_t end = MAX(MAX(rows[i].begin + rows[i].ns, ends[i + 1]), begin);
        rows[i].begin = begin;
        rows[i].ns = end - begin;
        if (rows[i].step < CT_EARLY_STEPS && rows[i].steps == 1)
            cutter->early[rows[i].step] = (double)rows[i].ns;
        begin = end;
    }
    free(ends);
}

/* The warm-up reaches to the last of the first few steps that is clearly slower than those after it. It may have one
 * quick step in it, as when a framework compiles or regroups its work in the second or third. */
static uint64_t count_warm_up(const struct ct_cutter *cutter)
{
    size_t known = MIN(cutter->steps.count, CT_EARLY_STEPS), most = MIN(MOST_WARM_UP, (known + 2) / 4), warm_up = 0;
    const double *later = cutter->early + most;
    size_t count = MIN(known - most, STEPS_AFTER_WARM_UP);
    double usual = ct_quantile(later, count, 0.75), limit = MAX(1.25 * usual, usual + 3 * ct_noise(later, count));
    for (size_t step = 0; step < most && step <= warm_up + (warm_up > 0); step++)
        warm_up = cutter->early[step] > limit ? step + 1 : warm_up;
    return warm_up;
}

static void describe_lengths(struct ct_cutter *cutter)
{
    struct ct_steps *steps = &cutter->steps;
    double *lengths = NULL;
    for (struct ct_step_row *row = steps->rows; row != steps->rows + arrlenu(steps->rows); row++) {
        row->phase = row->step < steps->warm_up_count ? "warm-up" : "steady";
        steps->warm_up_rows += row->step < steps->warm_up_count;
    }
    /* If nothing but warm-up was selected, the figures are of that. */
    for (size_t i = steps->warm_up_rows < arrlenu(steps->rows) ? steps->warm_up_rows : 0; i < arrlenu(steps->rows); i++)
        arrput(lengths, (double)steps->rows[i].ns);

    int64_t *figures[] = {&steps->p10_ns, &steps->median_ns, &steps->p90_ns};
    static const unsigned percents[] = {10, 50, 90};
    for (size_t i = 0; i < CT_LENGTH(figures); i++)
        *figures[i] = cutter->stride > 1 || lengths == NULL
                          ? ct_histogram_percentile(&cutter->lengths, percents[i])
                          : (int64_t)ct_quantile_in_place(lengths, arrlenu(lengths), percents[i] / 100.0);
    arrfree(lengths);
}

struct ct_steps ct_cutter_close(struct ct_cutter *cutter)
{
    cutter->steps.warm_up_count = cutter->choice->steps_before == 0 ? count_warm_up(cutter) : 0;
    describe_lengths(cutter);
    ct_histogram_free(&cutter->lengths);
    return cutter->steps;
}
