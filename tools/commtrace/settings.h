/* The COMMTRACE_* settings as flags, which `run` and `doctor` take before the program's own command line. */
#pragma once

#include "tools/commtrace/command.h"

#define CT_SETTINGS_GO_ON (-1)

/* Puts each flag into the environment, and leaves optind at the program. Returns an exit status, or CT_SETTINGS_GO_ON.
 */
int ct_settings_read_flags(const struct ct_command *command, int argc, char **argv);

void ct_settings_print_help(FILE *out);
