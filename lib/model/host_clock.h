/* Turns the ticks of one host into times of the trace. */
#pragma once

#include <stdbool.h>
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

/* For any ticks and any clock. */
int64_t ct_host_clock_time_slowly(const struct ct_host_clock *clock, uint64_t ticks);

CT_INLINE int64_t ct_host_clock_time(const struct ct_host_clock *clock, uint64_t ticks)
{
    __int128 scaled = (__int128)(int64_t)(ticks - clock->ticks) * clock->rate;
    uint64_t time = (uint64_t)(scaled >> CT_RATE_BITS) + (uint64_t)clock->time;
    /* Within two days of the clock's own ticks, a time that lies in the trace has met no limit. */
    int64_t high = (int64_t)(scaled >> 64);
    bool is_plain = high == (int32_t)high && (ticks | time) < CT_TIME_LIMIT && clock->bends == NULL;
    return CT_LIKELY(is_plain) ? (int64_t)time : ct_host_clock_time_slowly(clock, ticks);
}
