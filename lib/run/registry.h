/* Ranks tell an owner on their host where their journals are through a file in shared memory, which is named after it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `owner` ends with a dot and its identity. */
bool ct_registry_add(const char *owner, const char *stem);

/* Removes the file. Returns its stems on the heap, each ended by NUL, or NULL if there are none. */
char *ct_registry_take(const char *owner, size_t *size);

/* Removes the files of owners that were killed. */
void ct_registry_sweep(void);
