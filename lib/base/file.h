/* Whole reads and writes, for code that must not touch the traced program's stdio. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Reads the start of a file and ends it with NUL. Returns the number of bytes, or -1 with errno set and `out` empty. */
ssize_t ct_file_read(const char *path, size_t capacity, char *out);

/* These finish short transfers, and set errno when they fail. */
bool ct_file_read_at(int fd, off_t position, size_t size, void *out);
bool ct_file_write_at(int fd, off_t position, const void *bytes, size_t size);

/* Like mkdir -p. `mode` applies to the last folder only. */
bool ct_file_make_folders(const char *path, mode_t mode);

/* Copies `text` as a file's name that is not hidden and needs no quoting, with _ for every other character. */
void ct_file_name_after(const char *text, size_t capacity, char *name);

/* If a path is "~" or begins with "~/", returns it with the home folder in that place, on the heap. Else NULL. A shell
 * leaves this undone after `--dir=`, inside quotes, and in `mpirun -x COMMTRACE_DIR=~/trace`. */
char *ct_file_expand_home(const char *path);

/* Formats a path into a buffer of PATH_MAX bytes. Fails with ENAMETOOLONG. */
bool ct_file_path(char *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
