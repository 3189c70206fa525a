/* Writes a trace in Perfetto's format. docs/viewers.md says what it holds. */
#pragma once

#include <stdio.h>

#include "lib/base/window.h"
#include "lib/model/trace.h"

/* Writes whatever touches the window, whole, for the `ranks` (as for ct_parse_ranks; NULL for all). Returns the number
 * of slices. The caller checks `out` for errors. */
uint64_t ct_perfetto_export(struct ct_trace *trace, struct ct_window window, const char *ranks, FILE *out);
