/* The totals of what COMMTRACE_KEEP dropped. */
#include "lib/trace/state.h"

const struct ct_total *ct_trace_dropped_totals(struct ct_trace *trace, const struct ct_process *process, size_t *count)
{
    (void)trace;
    (void)process;
    *count = 0;
    return NULL;
}
