#include "lib/analysis/slow/stretch.h"

#include <math.h>

#include "lib/base/memory.h"

/* Splitting values into two sets with means a and b takes (a - b)^2 * m * n / (m + n) off their sum of squares. */
struct ct_columns ct_stretch_raised(const struct ct_grid *grid, const double *values, size_t least)
{
    size_t count = ct_columns_count(grid->steady), first = grid->steady.first;
    double *sums = ct_memory_allocate(count + 1, sizeof *sums), best_score = 0;
    for (size_t i = 0; i < count; i++)
        sums[i + 1] = sums[i] + values[first + i];
    struct ct_columns best = {0};
    for (size_t begin = CT_LEAST_BEFORE; begin + least <= count; begin++) {
        for (size_t end = begin + least; end <= count; end++) {
            double inside = (double)(end - begin), outside = (double)count - inside, sum = sums[end] - sums[begin];
            double rise = sum / inside - (sums[count] - sum) / outside, score = rise * fabs(rise) * inside * outside;
            if (score > best_score) {
                best = (struct ct_columns){first + begin, first + end};
                best_score = score;
            }
        }
    }
    free(sums);
    return best;
}

struct ct_columns ct_stretch_with_most(const struct ct_grid *grid, const double *values, size_t least)
{
    struct ct_columns stretch = ct_stretch_raised(grid, values, least);
    if (grid->steady.end - stretch.end < CT_LEAST_BEFORE)
        stretch.end = grid->steady.end;
    bool has_most = ct_grid_sum(grid, values, stretch) >= 0.8 * ct_grid_sum(grid, values, grid->steady);
    bool is_a_part = stretch.first > 0 && 5 * ct_columns_count(stretch) <= 4 * ct_columns_count(grid->steady);
    return has_most && is_a_part ? stretch : grid->steady;
}
