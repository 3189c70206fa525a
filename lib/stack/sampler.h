/* A thread of the tracer that samples what the working threads do between their calls, and dumps all stacks when one of
 * them has fallen silent. It sends no signal and stops nobody. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Samples the calling thread from now on, and the main thread. `caller` is for ct_stack_host.inspect. The first call
 * starts the sampler. */
void ct_sampler_watch(const void *caller);

/* For the process's exit. */
void ct_sampler_stop(void);

/* For a forked child, which has no sampler. */
void ct_sampler_forget(void);
