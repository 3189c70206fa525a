/* Finds filters that are well formed and still cannot be meant, because they match nothing or keep nothing. */
#pragma once

#include "lib/run/job.h"

/* Prints one message for each. It must run inside libcommtrace.so, whose symbols tell which functions are wrapped. */
void ct_filters_check(const struct ct_job *job);
