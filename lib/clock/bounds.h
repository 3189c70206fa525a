/* What messages and collectives say about the clocks of two hosts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* No clock that works drifts more than this against another. */
#define CT_MAX_DRIFT 1e-3

/* At time `x` of the first host, the second one's clock was ahead by at most, or at least, `y`. */
struct ct_bound {
    double x, y;
};

/* Upper bounds, of which only those that can limit a straight line are kept: their lower convex hull. */
struct ct_hull {
    struct ct_bound *points; /* an stb_ds array */
    size_t settled;
};

struct ct_line {
    double offset, slope;
};

/* Starts as all zeros. Lower bounds are kept as upper bounds on -y. */
struct ct_clock_bounds {
    struct ct_hull upper, lower;

    /* Set by ct_clock_bounds_solve. */
    double least_slope, most_slope; /* of the lines that fit; equal if none does */
    struct ct_line best;            /* midway between the bounds, or along them if they are all of one kind */
};

void ct_hull_add(struct ct_hull *hull, struct ct_bound point);

/* Sorts the points, and drops those above the hull. */
void ct_hull_settle(struct ct_hull *hull);

void ct_clock_bounds_solve(struct ct_clock_bounds *bounds);

/* The range at `x` of the lines that fit. Infinite on a side that has no bounds. */
double ct_clock_bounds_highest(const struct ct_clock_bounds *bounds, double x);
double ct_clock_bounds_lowest(const struct ct_clock_bounds *bounds, double x);

/* The highest line of this slope under the points, at x = 0. Infinite if there are none. */
double ct_hull_support(const struct ct_hull *hull, double slope);

void ct_clock_bounds_free(struct ct_clock_bounds *bounds);
