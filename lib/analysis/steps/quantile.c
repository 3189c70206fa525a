#include "lib/analysis/steps/quantile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"

/* The median distance between two draws of a standard normal variable. */
#define MEDIAN_DISTANCE 0.954

int ct_quantile_compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double ct_quantile_in_place(double *values, size_t count, double share)
{
    if (count == 0)
        return 0;
    qsort(values, count, sizeof *values, ct_quantile_compare);
    return values[(size_t)(share * (double)(count - 1))];
}

double ct_quantile(const double *values, size_t count, double share)
{
    if (count == 0)
        return 0;
    double *copy = memcpy(ct_memory_allocate_raw(count * sizeof *copy), values, count * sizeof *copy);
    double quantile = ct_quantile_in_place(copy, count, share);
    free(copy);
    return quantile;
}

double ct_noise(const double *values, size_t count)
{
    if (count < 2)
        return 0;
    double *distances = ct_memory_allocate(count - 1, sizeof *distances);
    for (size_t i = 1; i < count; i++)
        distances[i - 1] = fabs(values[i] - values[i - 1]);
    double noise = ct_quantile_in_place(distances, count - 1, 0.5) / MEDIAN_DISTANCE;
    free(distances);
    return noise;
}
