/* Judges whether passes are those of the program's main loop. */
#pragma once

#include "lib/analysis/steps/passes.h"

/* The longest time over which any token of the sample recurs. It does not depend on the cut. */
int64_t ct_longest_span(const struct ct_passes *trial);

bool ct_is_main_loop(const struct ct_passes *trial, int64_t longest_span);
