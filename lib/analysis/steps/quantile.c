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

/* Hoare's selection: as quicksort, but it goes on only with the side that holds the wanted place. */
double ct_quantile_in_place(double *values, size_t count, double share)
{
    if (count == 0)
        return 0;
    ptrdiff_t wanted = (ptrdiff_t)(share * (double)(count - 1));
    unsigned short seed[3] = {1, 2, 3};
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        double pivot = values[low + nrand48(seed) % (high - low + 1)];
        ptrdiff_t up = low, down = high;
        while (up <= down) {
            while (values[up] < pivot)
                up++;
            while (values[down] > pivot)
                down--;
            if (up <= down) {
                double moved = values[up];
                values[up++] = values[down];
                values[down--] = moved;
            }
        }
        low = down < wanted ? up : low;
        high = up > wanted ? down : high;
    }
    return values[wanted];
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
