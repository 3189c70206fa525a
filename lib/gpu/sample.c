#include "lib/gpu/sample.h"

#include <stddef.h>

#include "lib/base/compiler.h"

enum {
    STEPS_PER_SAMPLE = 3,
    LENGTHS_PER_PERIOD = 32,
    MAX_TICKS = 64,
    /* Whoever asks wants several ranks at once, and they hear of it up to a second apart. */
    MIN_ASKED_TICKS = 4,
};

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* Threads that race here can only make the estimate worse. */
void ct_sampler_note(struct ct_sampler *sampler, uint64_t signature, uint64_t monotonic_ns)
{
    size_t position = (signature * 0x9e3779b97f4a7c15U >> 32) % CT_LENGTH(sampler->operations);
    struct ct_recurrence *operation = &sampler->operations[position];
    uint64_t interval = LOAD(operation->signature) == signature ? monotonic_ns - LOAD(operation->time) : 0;
    uint64_t before = LOAD(operation->interval);
    bool is_steady = interval > before - before / 4 && interval < before + before / 4;
    if (is_steady && interval > LOAD(sampler->longest_interval))
        STORE(sampler->longest_interval, interval);
    STORE(operation->signature, signature);
    STORE(operation->time, monotonic_ns);
    STORE(operation->interval, interval);
}

static unsigned length_for(uint64_t step_ns)
{
    unsigned ticks = 1;
    while (ticks < MAX_TICKS && ticks * CT_SAMPLE_TICK_NS < STEPS_PER_SAMPLE * step_ns)
        ticks *= 2;
    return ticks;
}

/* A short job must not end without a sample of its steps, so one begins as soon as there are any. */
bool ct_sampler_tick(struct ct_sampler *sampler, uint64_t realtime_ns, bool is_asked)
{
    uint64_t tick = (realtime_ns + CT_SAMPLE_TICK_NS / 2) / CT_SAMPLE_TICK_NS;
    uint64_t period = (uint64_t)LENGTHS_PER_PERIOD * length_for(sampler->step_ns);
    uint64_t newest = LOAD(sampler->longest_interval);
    bool has_found_steps = sampler->step_ns == 0 && newest != 0;
    bool is_due = sampler->last_tick == 0 || tick / period != sampler->last_tick / period;
    sampler->last_tick = tick;
    sampler->ticks_left -= sampler->ticks_left > 0;
    if (is_due || is_asked || has_found_steps) {
        if (newest != 0)
            sampler->step_ns = atomic_exchange(&sampler->longest_interval, 0);
        unsigned length = length_for(sampler->step_ns);
        length = is_asked && length < MIN_ASKED_TICKS ? MIN_ASKED_TICKS : length;
        sampler->ticks_left = length > sampler->ticks_left ? length : sampler->ticks_left;
    }
    return sampler->ticks_left > 0;
}
