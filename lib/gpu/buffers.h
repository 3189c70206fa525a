/* The buffers that CUPTI fills with its records. There is a limit to them, and they are used again and again. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

/* CUPTI's two callbacks. The buffers are all zero when it gets them. */
ct_cupti_request_fn ct_buffers_lend;
ct_cupti_complete_fn ct_buffers_take_back;

bool ct_buffers_are_lent(void);

/* CUPTI keeps a buffer until all its work has finished, so one stuck kernel hides many finished ones. A forced flush
 * would release them, but the slow kernel would never get its times. So this reads the finished records where they lie,
 * in each buffer that was already lent at the call before. Call it after a flush, which fills in their times. */
void ct_buffers_read_overdue(uint64_t timed_since);

/* How many records came without their times, since the last call. */
uint64_t ct_buffers_take_untimed_count(void);
