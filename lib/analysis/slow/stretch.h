/* Finds when something began and ended. The values are by column, and a stretch has `least` steady ones or more. */
#pragma once

#include "lib/analysis/slow/grid.h"

/* So many steady columns come before a stretch, to show what is usual. */
#define CT_LEAST_BEFORE 3

/* The stretch in which the values stand highest above the rest; or an empty one. */
struct ct_columns ct_stretch_raised(const struct ct_grid *grid, const double *values, size_t least);

/* That stretch if it has nearly all of their sum, and else all steady columns. */
struct ct_columns ct_stretch_with_most(const struct ct_grid *grid, const double *values, size_t least);
