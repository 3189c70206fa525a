/* Finds what must have happened on one host before something on another. */
#pragma once

#include "lib/model/state.h"

/* `before` on host `from` was no later than `after` on host `to`. Each time is by its host's present clock. */
typedef void ct_order_fn(void *context, uint32_t from, int64_t before, uint32_t to, int64_t after);

/* Doubtful operations count only `with_doubtful`. */
void ct_trace_find_order(struct ct_trace *trace, bool with_doubtful, ct_order_fn *take, void *context);
