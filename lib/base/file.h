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

/* Formats a path into a buffer of PATH_MAX bytes. Fails with ENAMETOOLONG. */
bool ct_file_path(char *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
