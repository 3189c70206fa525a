/* One look at a GPU or a port. Totals are as the device counts them, from whenever it began. */
#pragma once

#include "lib/format/readings.h"

struct ct_values {
    uint64_t present; /* a bit for each enum ct_gauge that could be read */
    uint64_t at[CT_GAUGE_COUNT];
};
_Static_assert(CT_GAUGE_COUNT <= 64, "a bit for each");

static inline bool ct_values_have(const struct ct_values *values, enum ct_gauge gauge)
{
    return values->present & 1ULL << gauge;
}

static inline void ct_values_add(struct ct_values *values, enum ct_gauge gauge, uint64_t value)
{
    values->present |= 1ULL << gauge;
    values->at[gauge] += value;
}
