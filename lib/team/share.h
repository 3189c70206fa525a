/* Brings together what the tasks of a team have found, each in its own processes. */
#pragma once

#include "lib/team/wire.h"

typedef void ct_wire_fn(void *context, struct ct_wire *wire);

/* Every task calls `save`. Then the leader, or with `to_all` every task, calls `merge` for the wire of each other task.
 * A team of one task calls neither. */
void ct_trace_gather(struct ct_trace *trace, bool to_all, ct_wire_fn *save, ct_wire_fn *merge, void *context);

/* Merges one thread's findings into another's, in the same way as those of two tasks. */
void ct_trace_merge(struct ct_trace *trace, ct_wire_fn *save, void *from, ct_wire_fn *merge, void *into);

/* Tells all tasks the warnings that each has met while reading, and which processes turned out to be incomplete. */
void ct_trace_share_warnings(struct ct_trace *trace);
