/* Gives each rank its stacks. A thread that is in a call has the path of that call. Any other has what the tracer saw
 * of it, unless it has made a call since. */
#pragma once

#include "lib/analysis/hang/hang.h"

struct ct_last_stacks;

/* All tasks of the trace's team call this. Only the leader gets a result, and passes it to the second, which frees it.
 */
struct ct_last_stacks *ct_hang_collect_stacks(struct ct_trace *trace);

/* For ranks that have their fates and places. */
void ct_hang_settle_stacks(struct ct_last_stacks *last, struct ct_hang *hang);
