#include "lib/analysis/steps/cutter.h"

#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/array.h"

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
    uint64_t step = steps->count++;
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
    cutter->steps.warm_up_count = count_warm_up(cutter);
    describe_lengths(cutter);
    ct_histogram_free(&cutter->lengths);
    return cutter->steps;
}
