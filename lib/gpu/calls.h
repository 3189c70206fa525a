/* Records the host's time in the CUDA calls that wait, allocate or copy, from CUPTI's callbacks around them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/gpu/cupti_abi.h"

/* The number of the function in calls.def, from 1; or 0. */
uint8_t ct_calls_find(const char *name);

void ct_calls_enter(uint8_t number, const struct ct_cupti_call *call);
void ct_calls_leave(const struct ct_cupti_call *call);

/* For before the callbacks end: begins no more calls, and waits a while for the open ones. Tells whether they ended. */
bool ct_calls_stop(void);
