/* The clock of every record. Its ticks become seconds offline, from samples against the system's clocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/compiler.h"

struct ct_clock_sample {
    uint64_t ticks;
    uint64_t monotonic_ns; /* CLOCK_MONOTONIC_RAW: gives the rate */
    uint64_t realtime_ns;  /* CLOCK_REALTIME: gives the date, and a first alignment between hosts */
};

/* True where the kernel itself trusts the cycle counter. Otherwise ticks are nanoseconds of CLOCK_MONOTONIC. */
extern bool ct_clock_counts_cycles __attribute__((visibility("hidden")));

/* Chooses the source. Call it before the first ct_clock_now; further calls do nothing. */
void ct_clock_init(void);

uint64_t ct_clock_monotonic_ns(void);
struct ct_clock_sample ct_clock_sample(void);

CT_INLINE uint64_t ct_clock_now(void)
{
#if defined(__x86_64__)
    /* Reading the counter takes some 30 cycles, so its three lowest bits would only lengthen the records. */
    if (CT_LIKELY(ct_clock_counts_cycles))
        return __builtin_ia32_rdtsc() >> 3;
#endif
    return ct_clock_monotonic_ns();
}
