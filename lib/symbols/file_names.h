/* Short names for source files. A file is called by its last part, unless another file ends the same way. */
#pragma once

#include "lib/base/map.h"

/* Starts as all zeros. */
struct ct_file_names {
    struct ct_map endings; /* to the one path that ends so, or to a mark that several do */
};

/* Only files of one group have to be told apart. `path` must last, and equal paths must be equal pointers. */
void ct_file_names_add(struct ct_file_names *names, const char *path, unsigned group);

/* The shortest ending of `path` that no other file has: "ocean/comm.c" once /src/air/comm.c has been added too. */
const char *ct_file_names_shorten(const struct ct_file_names *names, const char *path, unsigned group);

void ct_file_names_free(struct ct_file_names *names);
