/* The warnings of a trace, as sentences that name their ranks. */
#pragma once

#include "lib/model/trace.h"
#include "lib/otf2/names.h"

/* Adds those that the processes have printed themselves, or the others. */
void ct_otf2_warnings_collect(struct ct_trace *trace, bool announced, struct ct_otf2_names *sentences);
