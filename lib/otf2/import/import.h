/* Opens any OTF2 archive as a trace. docs/otf2.md says what is read. */
#pragma once

#include <limits.h>

#include "lib/model/trace.h"

/* Whether `path` is an anchor file, or a folder with one, that has no journals beside it. `anchor` gets its path. */
bool ct_otf2_find_lone_archive(const char *path, char anchor[PATH_MAX]);

bool ct_otf2_import(const char *anchor, const struct ct_trace_options *options, struct ct_trace **trace,
                    struct ct_error *error);
