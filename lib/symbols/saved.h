/* The names of a trace's native frames, saved beside its journals. With them, sites stay readable after the program has
 * been rebuilt, and on a machine that lacks its libraries. */
#pragma once

#include "lib/symbols/debug_file.h"

struct ct_saved_names;

/* A file that is absent or damaged counts as empty. */
struct ct_saved_names *ct_saved_names_open(const char *folder);

/* As ct_debug_file_frames. */
struct ct_source_frame *ct_saved_names_find(const struct ct_saved_names *saved, struct ct_frame_words place);
void ct_saved_names_put(struct ct_saved_names *saved, struct ct_frame_words place,
                        const struct ct_source_frame *frames);

/* Writes the file if anything is new. The folder may be read-only, so a failure is no error. */
void ct_saved_names_close(struct ct_saved_names *saved);
