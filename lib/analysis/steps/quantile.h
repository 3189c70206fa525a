/* Statistics that a few wild values do not move. */
#pragma once

#include <stddef.h>

/* The value that `share` of all are below, and the lower of two where it falls between them; 0 if there are none. */
double ct_quantile(const double *values, size_t count, double share);

/* For qsort, of doubles or of structs that begin with one. */
int ct_quantile_compare(const void *left, const void *right);

/* The same as ct_quantile(), but it changes the order of the values. */
double ct_quantile_in_place(double *values, size_t count, double share);

static inline double ct_median(const double *values, size_t count)
{
    return ct_quantile(values, count, 0.5);
}

/* The standard deviation that normal noise would need to make neighbouring values differ as much as these typically
 * do. A change of level counts as one wild value. */
double ct_noise(const double *values, size_t count);
