/* Finds the straight lines that pass between upper and lower bounds. */
#include "lib/clock/bounds.h"

#include <math.h>
#include <stb/stb_ds.h>
#include <stdlib.h>

#define SEARCH_STEPS 52 /* halvings: all that a double holds */
#define SPARE_POINTS 64

static int compare_points(const void *left, const void *right)
{
    const struct ct_bound *a = left, *b = right;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y > b->y) - (a->y < b->y);
}

static bool is_below_chord(struct ct_bound from, struct ct_bound point, struct ct_bound to)
{
    return (point.y - from.y) * (to.x - from.x) < (to.y - from.y) * (point.x - from.x);
}

void ct_hull_settle(struct ct_hull *hull)
{
    struct ct_bound *points = hull->points;
    if (arrlenu(points) == hull->settled)
        return;
    qsort(points, arrlenu(points), sizeof(*points), compare_points);
    size_t kept = 1;
    for (size_t i = 1; i < arrlenu(points); i++) {
        if (points[i].x == points[kept - 1].x)
            continue;
        while (kept >= 2 && !is_below_chord(points[kept - 2], points[kept - 1], points[i]))
            kept--;
        points[kept++] = points[i];
    }
    arrsetlen(hull->points, kept);
    hull->settled = kept;
}

void ct_hull_add(struct ct_hull *hull, struct ct_bound point)
{
    /* Points come nearly in order, so most are hidden at once by the next, and need no sorting. */
    size_t count = arrlenu(hull->points);
    for (const struct ct_bound *at = hull->points; count >= 2 && at[count - 2].x < at[count - 1].x &&
                                                   at[count - 1].x < point.x &&
                                                   !is_below_chord(at[count - 2], at[count - 1], point);)
        count--;
    hull->settled = count < hull->settled ? count : hull->settled;
    arrsetlen(hull->points, count + 1);
    hull->points[count] = point;
    if (count >= 2 * hull->settled + SPARE_POINTS)
        ct_hull_settle(hull);
}

static struct ct_bound touch(const struct ct_hull *hull, double slope)
{
    struct ct_bound best = {0, INFINITY};
    for (ptrdiff_t i = 0; i < arrlen(hull->points); i++)
        if (hull->points[i].y - slope * hull->points[i].x < best.y - slope * best.x)
            best = hull->points[i];
    return best;
}

double ct_hull_support(const struct ct_hull *hull, double slope)
{
    struct ct_bound point = touch(hull, slope);
    return point.y - slope * point.x;
}

static double width_at(const struct ct_clock_bounds *bounds, double slope)
{
    return ct_hull_support(&bounds->upper, slope) + ct_hull_support(&bounds->lower, -slope);
}

/* The width is concave in the slope, and grows as long as the lower bound that it touches is the later one. */
static double widest_slope(const struct ct_clock_bounds *bounds)
{
    double low = -CT_MAX_DRIFT, high = CT_MAX_DRIFT;
    for (int i = 0; i < SEARCH_STEPS; i++) {
        double slope = (low + high) / 2;
        *(touch(&bounds->lower, -slope).x > touch(&bounds->upper, slope).x ? &low : &high) = slope;
    }
    return (low + high) / 2;
}

static double last_fitting_slope(const struct ct_clock_bounds *bounds, double fitting, double limit)
{
    for (int i = 0; i < SEARCH_STEPS; i++) {
        double slope = (fitting + limit) / 2;
        *(width_at(bounds, slope) >= 0 ? &fitting : &limit) = slope;
    }
    return fitting;
}

/* Of the lines under the hull with a slope in this range, the one that is highest at `x`. */
static struct ct_line highest_line(const struct ct_hull *hull, double low, double high, double x)
{
    for (int i = 0; i < SEARCH_STEPS; i++) {
        double slope = (low + high) / 2;
        *(touch(hull, slope).x < x ? &low : &high) = slope;
    }
    return (struct ct_line){ct_hull_support(hull, low), low};
}

static struct ct_line line_along(const struct ct_hull *hull)
{
    double limit = arrlen(hull->points) > 1 ? CT_MAX_DRIFT : 0;
    return highest_line(hull, -limit, limit, (hull->points[0].x + arrlast(hull->points).x) / 2);
}

void ct_clock_bounds_solve(struct ct_clock_bounds *bounds)
{
    ct_hull_settle(&bounds->upper);
    ct_hull_settle(&bounds->lower);
    bounds->least_slope = -CT_MAX_DRIFT;
    bounds->most_slope = CT_MAX_DRIFT;
    if (bounds->upper.points != NULL && bounds->lower.points != NULL) {
        double widest = widest_slope(bounds);
        bounds->least_slope = last_fitting_slope(bounds, widest, -CT_MAX_DRIFT);
        bounds->most_slope = last_fitting_slope(bounds, widest, CT_MAX_DRIFT);
        double slope = (bounds->least_slope + bounds->most_slope) / 2;
        bounds->best = (struct ct_line){ct_hull_support(&bounds->upper, slope) - width_at(bounds, slope) / 2, slope};
    } else if (bounds->upper.points != NULL) {
        bounds->best = line_along(&bounds->upper);
    } else if (bounds->lower.points != NULL) {
        struct ct_line mirrored = line_along(&bounds->lower);
        bounds->best = (struct ct_line){-mirrored.offset, -mirrored.slope};
    }
}

double ct_clock_bounds_highest(const struct ct_clock_bounds *bounds, double x)
{
    struct ct_line line = highest_line(&bounds->upper, bounds->least_slope, bounds->most_slope, x);
    return line.offset + line.slope * x;
}

double ct_clock_bounds_lowest(const struct ct_clock_bounds *bounds, double x)
{
    struct ct_line line = highest_line(&bounds->lower, -bounds->most_slope, -bounds->least_slope, x);
    return -(line.offset + line.slope * x);
}

void ct_clock_bounds_free(struct ct_clock_bounds *bounds)
{
    arrfree(bounds->upper.points);
    arrfree(bounds->lower.points);
}
