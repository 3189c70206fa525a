/* Builds the workloads' inputs and expected results, and compares buffers with them. */
#include "kernels/pattern.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Wide types stop here, so that a sum over 2^31 elements and many ranks is still exact in a double. */
#define RANDOM_DIGITS 10
#define LARGEST_ADDEND 4
#define FACTORS_ABOVE_ONE 3

static void draw(int seed, int bound, double *values)
{
    unsigned short state[3] = {0x5eed, (unsigned short)seed, (unsigned short)(seed >> 16)};
    for (size_t i = 0; i < CT_PATTERN_PERIOD; i++)
        values[i] = floor(erand48(state) * bound);
}

static int exact_bound(enum ct_element type, int most_digits)
{
    int digits = ct_element_digits(type);
    return 1 << (digits < most_digits ? digits : most_digits);
}

void ct_pattern_constant(enum ct_element type, double value, struct ct_pattern *pattern)
{
    *pattern = (struct ct_pattern){.type = type};
    for (size_t i = 0; i < CT_PATTERN_PERIOD; i++)
        pattern->values[i] = value;
}

void ct_pattern_random(enum ct_element type, int seed, struct ct_pattern *pattern)
{
    *pattern = (struct ct_pattern){.type = type};
    draw(seed, exact_bound(type, RANDOM_DIGITS), pattern->values);
}

/* How many ranks may add to one element before the sum could leave the type's exact range. */
static int most_addends(enum ct_element type)
{
    return (exact_bound(type, 24) - 1) / LARGEST_ADDEND;
}

void ct_pattern_operand(enum ct_element type, enum ct_reduce_op op, int rank, int ranks, struct ct_pattern *pattern)
{
    ct_pattern_random(type, rank, pattern);
    if (op == CT_REDUCE_MAX || op == CT_REDUCE_MIN)
        return;

    /* The ranks that count rotate from element to element; the others pass the identity. */
    bool product = op == CT_REDUCE_PROD;
    int turns = product ? FACTORS_ABOVE_ONE : most_addends(type);
    draw(rank, product ? 2 : LARGEST_ADDEND, pattern->values);
    for (int i = 0; i < CT_PATTERN_PERIOD; i++)
        pattern->values[i] = (rank + i) % ranks < turns ? pattern->values[i] + 1 : product;
}

static double combine(enum ct_reduce_op op, double left, double right)
{
    switch (op) {
    case CT_REDUCE_PROD:
        return left * right;
    case CT_REDUCE_MAX:
        return fmax(left, right);
    case CT_REDUCE_MIN:
        return fmin(left, right);
    default:
        return left + right;
    }
}

static void average(int ranks, struct ct_pattern *sums)
{
    bool integer = ct_element_is_integer(sums->type);
    for (size_t i = 0; i < CT_PATTERN_PERIOD; i++)
        sums->values[i] = integer ? floor(sums->values[i] / ranks) : sums->values[i] / ranks;

    /* NCCL scales floats before it adds them: 1/ranks, the products and each addition all round. */
    if (!integer && (ranks & (ranks - 1)) != 0)
        sums->tolerance = ldexp(fmin(ranks, most_addends(sums->type)) + 1, -ct_element_digits(sums->type));
}

void ct_pattern_reduced(enum ct_element type, enum ct_reduce_op op, int ranks, struct ct_pattern *pattern)
{
    ct_pattern_operand(type, op, 0, ranks, pattern);
    for (int rank = 1; rank < ranks; rank++) {
        struct ct_pattern operand;
        ct_pattern_operand(type, op, rank, ranks, &operand);
        for (size_t i = 0; i < CT_PATTERN_PERIOD; i++)
            pattern->values[i] = combine(op, pattern->values[i], operand.values[i]);
    }
    if (op == CT_REDUCE_AVG)
        average(ranks, pattern);
}

static size_t one_period(size_t count)
{
    return count < CT_PATTERN_PERIOD ? count : CT_PATTERN_PERIOD;
}

void ct_pattern_fill(const struct ct_pattern *pattern, size_t count, void *buffer)
{
    size_t size = ct_element_size(pattern->type);
    char *bytes = buffer;
    for (size_t i = 0; i < one_period(count); i++)
        ct_element_store(pattern->type, pattern->values[i], bytes + i * size);
    for (size_t done = CT_PATTERN_PERIOD; done < count; done += CT_PATTERN_PERIOD)
        memcpy(bytes + done * size, bytes, one_period(count - done) * size);
}

static uint64_t count_wrong_in_period(const struct ct_pattern *pattern, const char *bytes, size_t count)
{
    uint64_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        double found = ct_element_load(pattern->type, bytes + i * ct_element_size(pattern->type));
        wrong += !(fabs(found - pattern->values[i]) <= pattern->tolerance * pattern->values[i]);
    }
    return wrong;
}

uint64_t ct_pattern_count_wrong(const struct ct_pattern *pattern, const void *buffer, size_t count)
{
    size_t size = ct_element_size(pattern->type);
    const char *known_right = NULL;
    uint64_t wrong = 0;

    for (size_t done = 0; done < count; done += CT_PATTERN_PERIOD) {
        const char *period = (const char *)buffer + done * size;
        size_t length = one_period(count - done);
        if (known_right && memcmp(period, known_right, length * size) == 0)
            continue;
        uint64_t here = count_wrong_in_period(pattern, period, length);
        if (here == 0)
            known_right = period;
        wrong += here;
    }
    return wrong;
}

double ct_pattern_sum(const struct ct_pattern *pattern, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < CT_PATTERN_PERIOD; i++) {
        size_t repeats = count / CT_PATTERN_PERIOD + (i < count % CT_PATTERN_PERIOD);
        sum += pattern->values[i] * (double)repeats;
    }
    return sum;
}
