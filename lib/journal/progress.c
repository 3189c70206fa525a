#include "lib/journal/progress.h"

#include <stdatomic.h>

#include "lib/base/clock.h"

#define LONGEST_GLANCE_NS 250000000U

static _Atomic uint64_t counted_until; /* 0 while the drain rests */
static _Atomic uint64_t blocked_ns;

void ct_progress_step(void)
{
    counted_until = ct_clock_monotonic_ns();
    blocked_ns = 0;
}

void ct_progress_rest(void)
{
    counted_until = 0;
    blocked_ns = 0;
}

uint64_t ct_progress_blocked_ns(void)
{
    uint64_t since = counted_until;
    uint64_t now = ct_clock_monotonic_ns();
    if (since == 0)
        return 0;
    if (atomic_compare_exchange_strong(&counted_until, &since, now))
        blocked_ns += now - since < LONGEST_GLANCE_NS ? now - since : LONGEST_GLANCE_NS;
    return blocked_ns;
}
