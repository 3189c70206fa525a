/* The kernels as plain loops. */
#include "kernels/cpu.h"

#include <math.h>

void ct_cpu_fill(float value, size_t count, float *buffer)
{
    for (size_t i = 0; i < count; i++)
        buffer[i] = value;
}

void ct_cpu_daxpy(double a, const double *x, size_t count, double *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] += a * x[i];
}

void ct_cpu_sqrt(const double *values, size_t count, double *roots)
{
    for (size_t i = 0; i < count; i++)
        roots[i] = sqrt(values[i]);
}

double ct_cpu_sum(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}
