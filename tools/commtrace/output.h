/* The file that `report --html` or `export` writes. The name "-" is standard output. */
#pragma once

#include "tools/commtrace/command.h"

/* Refuses the name of a part of a trace, which slips in when FILE and DIR are mixed up. Returns an exit status. */
int ct_destination_check_name(const struct ct_command *command, const char *flag, const char *path);

/* A new file is no more readable than the trace's journals. NULL on failure. */
FILE *ct_destination_open(const char *path, const struct ct_trace *trace, struct ct_error *error);

/* False, with errno set, if not everything could be written. */
bool ct_destination_close(FILE *out);
