/* The file that `report --html` or `export` writes. The name "-" is standard output. */
#pragma once

#include <limits.h>

#include "tools/commtrace/command.h"

/* Refuses the name of a part of a trace, which slips in when FILE and DIR are mixed up. Returns an exit status. */
int ct_destination_check_name(const struct ct_command *command, const char *flag, const char *path);

/* A new file is no more readable than the trace's journals. NULL on failure. */
FILE *ct_destination_open(const char *path, const struct ct_trace *trace, struct ct_error *error);

/* A file that is whole or absent. It is written under another name in the same folder, which is removed if that fails
 * or the command is interrupted. There can be one at a time. */
struct ct_part_file {
    char path[PATH_MAX], final_path[PATH_MAX];
    int fd;
};

/* Makes the empty part, no more readable than the trace's journals. */
bool ct_part_file_open(const char *path, const struct ct_trace *trace, struct ct_part_file *part,
                       struct ct_error *error);

/* Puts it in the place of the file, or else discards it. */
bool ct_part_file_keep(struct ct_part_file *part, struct ct_error *error);
void ct_part_file_discard(struct ct_part_file *part);

/* False, with errno set, if not everything could be written. */
bool ct_destination_close(FILE *out);
