/* Numbers as people read them: three digits and a unit. */
#pragma once

#include <stdint.h>

/* Returned by value, so that several can go into one printf. */
struct ct_figure {
    char text[32];
};

struct ct_figure ct_figure_time(int64_t ns);
struct ct_figure ct_figure_bytes(uint64_t bytes);
struct ct_figure ct_figure_count(uint64_t count);

/* In powers of 1000, as nccl-tests gives bandwidth. `unit` is "B/s" or "FLOP/s". */
struct ct_figure ct_figure_rate(double rate, const char *unit);
struct ct_figure ct_figure_percent(int64_t part, int64_t whole);

static inline const char *ct_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
