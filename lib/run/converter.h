/* Starts `commtrace convert` at the end of a job. It is a process of its own, so the job never loads OTF2. */
#pragma once

/* Converts the folder and waits, or prints the command where the settings or the size of the run call for that.
 * `program` is the path of commtrace, or its bare name. */
void ct_converter_run(const char *program, const char *folder);

/* Prints "<reason>: commtrace convert <folder>". */
void ct_converter_suggest(const char *program, const char *folder, const char *reason);
