/* Spools as files, seen from outside their process. */
#pragma once

#include <sys/stat.h>

#include "lib/journal/spool.h"

/* Anyone can put a file in the spool folder, so only a regular file of `owner` is opened. Returns it, or -1. */
int ct_spool_open(const char *path, uid_t owner, struct stat *status);

/* Whether its process is running. */
bool ct_spool_is_held(int fd);

/* False if it has no whole header. */
bool ct_spool_read_header(int fd, struct ct_spool_header *header);

bool ct_chunk_is_in_use(const struct ct_chunk_header *header);

/* Calls `visit` with each of this user's spools. */
void ct_spool_visit_all(void (*visit)(const char *path, int fd, const struct stat *status, void *context),
                        void *context);
