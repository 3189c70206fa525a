/* Sets libotf2 up to read, to write in little memory, from many threads, and to report its errors to us. */
#pragma once

#include <otf2/otf2.h>

#include "lib/otf2/convert.h"

/* libotf2 reports each error to one callback before it returns its code, and 3.0 crashes if it goes on after a failed
 * write. So no code is ever checked: the first error calls `give_up`, which must end the process. */
void ct_otf2_on_error(void (*give_up)(void *context, const char *cause), void *context);

OTF2_Archive *ct_otf2_open(const char *folder, void (*attach)(OTF2_Archive *archive));

OTF2_Reader *ct_otf2_open_reader(const char *anchor);

/* A definition must fit in one chunk, so this comes before the first. `longest_list` counts the entries of the largest
 * group or mapping table. A collective step, in which the value of task 0 holds. */
#define CT_OTF2_LONGEST_LIST 1600000
void ct_otf2_size_definitions(OTF2_Archive *archive, size_t longest_list);

/* Whether this is the anchor file of an archive that commtrace wrote. */
bool ct_otf2_is_ours(const char *anchor);
