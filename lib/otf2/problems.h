/* The problems of a trace, as sentences that name their ranks. */
#pragma once

#include "lib/otf2/names.h"
#include "lib/trace/trace.h"

void ct_otf2_problems_collect(struct ct_trace *trace, struct ct_otf2_names *sentences);
