/* Which functions are recorded just now. Internal to the recorder. */
#pragma once

#include "lib/record/call.h"

/* Defines the function at its first call. False if it is filtered out, or recording is paused. */
bool ct_function_admit(struct ct_function *function);

bool ct_function_is_paused(void);

/* Or NULL. */
const struct ct_call_observer *ct_function_observer(void);
