/* Tells what the regions of an archive are. */
#pragma once

#include "lib/otf2/import/archive.h"

/* On a thread, the result is a function of a library that commtrace knows, a region of the tracer's, or else a range.
 * On a stream it is GPU work, or in our own archives the function that some work stands for. NULL if it is not defined.
 */
const struct ct_region *ct_import_region(struct ct_trace *trace, const struct ct_archive *archive, OTF2_RegionRef ref,
                                         bool is_on_stream);
