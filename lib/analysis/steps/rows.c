#include "lib/analysis/steps/steps.h"
#include "lib/base/array.h"

struct ct_window ct_steps_window(const struct ct_steps *steps)
{
    return (struct ct_window){steps->rows[0].begin, arrlast(steps->rows).begin + arrlast(steps->rows).ns};
}

const struct ct_step_row *ct_steps_row_at(const struct ct_steps *steps, int64_t time)
{
    size_t low = 0, high = arrlenu(steps->rows);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(steps->rows[middle].begin <= time ? &low : &high) = middle;
    }
    return &steps->rows[low];
}
