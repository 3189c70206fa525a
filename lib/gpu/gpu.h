/* Times the process's GPU work with CUPTI, from the start of CUDA until the process exits or another tool needs CUPTI.
 * Everything here keeps errno. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "lib/base/compiler.h"
#include "lib/gpu/driver.h"

/* For the library's constructor: arranges for the driver to call ct_gpu_start. Loads nothing. */
void ct_gpu_prepare(void);

/* CUDA is starting, or has started. Only the first call does anything. */
void ct_gpu_start(void);

extern atomic_bool ct_gpu_was_started __attribute__((visibility("hidden")));

/* For wrappers of GPU libraries, between ct_call_begin and ct_call_enter. It stands in for the driver's call where that
 * goes to another tool. It waits until CUDA has started, so that such a tool gets CUPTI first. */
CT_INLINE void ct_gpu_attach(void)
{
    if (CT_UNLIKELY(!atomic_load_explicit(&ct_gpu_was_started, memory_order_relaxed)) && ct_driver_is_initialized())
        ct_gpu_start();
}

bool ct_gpu_is_timing(void);

/* Another client is about to use CUPTI. Collects our records, and leaves it to that client for good. */
void ct_gpu_hand_over(void);
