/* The CPU reference for each kernel. */
#pragma once

#include <stddef.h>

void ct_cpu_fill(float value, size_t count, float *buffer);

/* y = a * x + y */
void ct_cpu_daxpy(double a, const double *x, size_t count, double *y);

void ct_cpu_sqrt(const double *values, size_t count, double *roots);
double ct_cpu_sum(const double *values, size_t count);
