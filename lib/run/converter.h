/* Starts `commtrace convert` at the end of a job. It is a process of its own, so the job never loads OTF2. */
#pragma once

#include <stdbool.h>

/* Converts the folder and waits, or prints the command where the settings or the size of the run call for that.
 * `program` is the path of commtrace, or its bare name. It takes over the signals, so the process must end next. */
void ct_converter_run(const char *program, const char *folder);

/* Whether some process has been through ct_converter_run for this folder, without being stopped. */
bool ct_converter_has_run(const char *folder);

/* Prints "<reason>: commtrace convert <folder>". */
void ct_converter_suggest(const char *program, const char *folder, const char *reason);
