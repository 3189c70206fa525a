/* Turns CUPTI's timing of kernels and copies on and off. One thread at a time may do so. */
#pragma once

#include <stdbool.h>

#include "lib/format/gpu_records.h"

/* Gives CUPTI our clock and our buffers. This and ct_timing_begin return CUPTI's result. */
int ct_timing_configure(void);

int ct_timing_begin(void);

/* Work that is launched from now on is not timed. The records of earlier work still come. */
void ct_timing_end(enum ct_timing_end why);

/* Collects those records, and leaves CUPTI with the settings that a new client expects. */
void ct_timing_withdraw(void);

/* CUPTI has failed, and must not be called again. */
void ct_timing_abandon(void);

bool ct_timing_is_on(void);

/* The process has begun to use a GPU. Nothing is recorded before, so a launcher that only counts GPUs leaves no
 * journal. */
void ct_timing_announce(void);

/* Fetches records, and after ct_timing_end has CUPTI make no more. To be called about twice a second. */
void ct_timing_flush(void);
