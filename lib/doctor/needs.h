/* The shared libraries that a program or module needs, as this system's loader finds them. */
#pragma once

#include <stdbool.h>

struct ct_needs {
    char **paths;   /* stb_ds array, in the order of loading */
    char **missing; /* stb_ds array of sonames */
    char *refusal;  /* the loader's first complaint of another kind, or NULL */
};

/* The loader of commtrace itself, and the machine that it is built for. */
struct ct_system {
    const char *loader;
    unsigned machine;
};
struct ct_system ct_needs_system(void);

/* `path` must be a dynamic ELF file. The loader maps it and runs none of it. */
void ct_needs_list(const char *path, struct ct_needs *needs);
void ct_needs_free(struct ct_needs *needs);
