/* Writes the processes and communicators of an archive as journals without events, so that they open as any job does.
 */
#pragma once

#include "lib/otf2/import/archive.h"

/* By rank: an stb_ds array of the process's locations, threads first. */
void ct_import_write_outline(const struct ct_archive *archive, struct ct_archive_location **const *locations,
                             const char *folder);
