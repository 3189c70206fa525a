/* What `commtrace convert` and commtrace-convert-mpi share. */
#pragma once

#include "lib/otf2/convert.h"

/* Reads the command line, converts, and returns the exit status. `team` may be NULL. */
int ct_convert_main(int argc, char **argv, const struct ct_otf2_team *team);
