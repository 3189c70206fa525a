/* Times the process's GPU work with CUPTI, from the start of CUDA until the process exits: always or in samples, and
 * except while another tool needs CUPTI. Everything here keeps errno. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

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

/* Whether CUPTI leaves kernels untimed although the settings ask for their times: between samples, while another tool
 * has it, or because it has failed. NCCL should then time its own. */
bool ct_gpu_has_gaps(void);

/* Ends the sampling, for this reason why NCCL cannot time its own kernels. All kernels are timed from now on. */
void ct_gpu_keep_timing(const char *reason);

/* The program queues an operation that communicates. Samples are made long enough for a few of its repeats. */
void ct_gpu_note_operation(uint64_t signature);

/* Another client is about to use the CUPTI that has this cuptiGetVersion. Collects our records, and steps aside until
 * that client has finished. Tells whether it is a guest: see guest.h. */
bool ct_gpu_lend(const void *get_version);

/* The same, but for good. */
void ct_gpu_hand_over(void);
