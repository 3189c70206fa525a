/* When COMMTRACE_GPU=sample times all kernels.
 *
 * A sample should hold a few steps, and the same ones on every rank, but no rank may send a message. So its length is a
 * power of two of ticks, and it begins when the wall clock is at a multiple of 32 times that length. With steps of
 * 0.4 s, three of them need 4 ticks of half a second: the job is sampled for 2 s at every multiple of 64 s. A rank that
 * has arrived at 2 ticks takes twice as many samples, and every other one lies within those of the rest. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CT_SAMPLE_TICK_NS UINT64_C(500000000)

/* All zeros at the start. */
struct ct_sampler {
    /* The step is taken to be the longest interval at which some operation recurs steadily. */
    struct ct_recurrence {
        _Atomic uint64_t signature, time, interval;
    } operations[256];
    _Atomic uint64_t longest_interval; /* since the last sample began */

    uint64_t step_ns;
    uint64_t last_tick;
    unsigned ticks_left;
};

/* The program queues an operation. Those that it repeats in each step have the same signature. Any thread may call it.
 */
void ct_sampler_note(struct ct_sampler *sampler, uint64_t signature, uint64_t monotonic_ns);

/* To be called at each multiple of CT_SAMPLE_TICK_NS on the wall clock. Tells whether to sample until the next one. */
bool ct_sampler_tick(struct ct_sampler *sampler, uint64_t realtime_ns, bool is_asked);
