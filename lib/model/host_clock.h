/* Turns the ticks of one host into times of the trace. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

#define CT_TIME_LIMIT ((int64_t)1 << 61)
#define CT_RATE_BITS 48

struct ct_host_clock {
    uint64_t ticks; /* these are `time` */
    int64_t time;
    int64_t rate; /* nanoseconds per tick, times 2^CT_RATE_BITS */

    /* Where no straight line fits: what to add at each of `bend_count` + 1 times, `bend_step` apart. */
    const double *bends;
    size_t bend_count;
    int64_t bend_begin, bend_step;
};

int64_t ct_host_clock_bend(const struct ct_host_clock *clock, int64_t time);

CT_INLINE int64_t ct_time_limit(__int128 time)
{
    if (CT_LIKELY((unsigned __int128)(time + CT_TIME_LIMIT) <= 2 * (uint64_t)CT_TIME_LIMIT))
        return (int64_t)time;
    return time < 0 ? -CT_TIME_LIMIT : CT_TIME_LIMIT;
}

/* Far more ticks than any run has, and few enough that differences cannot overflow. */
CT_INLINE int64_t ct_ticks_limit(uint64_t ticks)
{
    return ticks < (uint64_t)2 * CT_TIME_LIMIT ? (int64_t)ticks : 2 * CT_TIME_LIMIT;
}

CT_INLINE int64_t ct_host_clock_duration(const struct ct_host_clock *clock, uint64_t ticks)
{
    return ct_time_limit((__int128)ct_ticks_limit(ticks) * clock->rate >> CT_RATE_BITS);
}

CT_INLINE int64_t ct_host_clock_time(const struct ct_host_clock *clock, uint64_t ticks)
{
    int64_t passed = ct_ticks_limit(ticks) - (int64_t)clock->ticks;
    int64_t time = ct_time_limit(((__int128)passed * clock->rate >> CT_RATE_BITS) + clock->time);
    return CT_LIKELY(clock->bends == NULL) ? time : ct_host_clock_bend(clock, time);
}
