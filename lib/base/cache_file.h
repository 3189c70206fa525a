/* Files that readers keep beside the journals, to save work the next time. */
#pragma once

#include <stddef.h>

/* Several readers may write at once, so each renames a whole file into place. The file is as private as its folder.
 * Nothing is said if it cannot be written. */
void ct_cache_file_write(const char *path, const void *bytes, size_t size);
