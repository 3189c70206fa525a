/* Puts a finished archive in place. Whenever a converter is stopped, traces.otf2 is either whole or absent. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/otf2/convert.h"

struct ct_otf2_output {
    const char *folder;
    char draft[PATH_MAX]; /* the folder in which the archive is written */
    mode_t mask;          /* the umask to write it with */
    int lock;
};

/* Waits for any other converter, checks that nothing of the user's is in the way, and makes the draft folder. */
bool ct_otf2_output_open(const struct ct_otf2_options *options, struct ct_otf2_output *output, struct ct_error *error);

/* Empties the draft folder, for another attempt. */
void ct_otf2_output_clear(const struct ct_otf2_output *output);

bool ct_otf2_output_publish(const struct ct_otf2_output *output, struct ct_error *error);

/* Removes what is left of the draft, and lets the next converter in. */
void ct_otf2_output_close(struct ct_otf2_output *output);
