/* The errors that GPUs and ports have reported, which may be why a rank died or a link stopped. */
#pragma once

#include "lib/analysis/hang/hang.h"

/* All tasks call this, and the leader gets an stb_ds array: the earliest first. */
struct ct_hang_error *ct_hang_collect_errors(struct ct_trace *trace);
void ct_hang_errors_free(struct ct_hang_error *errors);
