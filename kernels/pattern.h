/* Test data that repeats, so that gigabytes are filled and checked at the speed of memory. */
#pragma once

#include <stdint.h>

#include "kernels/element.h"

/* A prime, so that a block delivered at the wrong power-of-two offset does not match. */
#define CT_PATTERN_PERIOD 1021

struct ct_pattern {
    enum ct_element type;
    double tolerance; /* relative; 0 asks for the exact value */
    double values[CT_PATTERN_PERIOD];
};

void ct_pattern_constant(enum ct_element type, double value, struct ct_pattern *pattern);

/* Whole numbers that the type holds exactly, different for each seed. */
void ct_pattern_random(enum ct_element type, int seed, struct ct_pattern *pattern);

/* What `rank` contributes to a reduction: chosen so that no order of evaluation rounds or overflows. */
void ct_pattern_operand(enum ct_element type, enum ct_reduce_op op, int rank, int ranks, struct ct_pattern *pattern);

/* The reduction of every rank's operand. */
void ct_pattern_reduced(enum ct_element type, enum ct_reduce_op op, int ranks, struct ct_pattern *pattern);

void ct_pattern_fill(const struct ct_pattern *pattern, size_t count, void *buffer);
uint64_t ct_pattern_count_wrong(const struct ct_pattern *pattern, const void *buffer, size_t count);

/* The sum of the first `count` elements. */
double ct_pattern_sum(const struct ct_pattern *pattern, size_t count);
