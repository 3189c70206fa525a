/* Where to look for the copy of CUPTI that suits a program. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum {
    CT_CUPTI_OLDEST_MAJOR = 12,
    CT_CUPTI_NEWEST_MAJOR = 13,
    CT_CUPTI_FIRST_UNKNOWN_VERSION = (CT_CUPTI_NEWEST_MAJOR + 1) * 10000
};

/* The CUDA release that the program runs on, where one of its libraries shows that. */
struct ct_toolkit {
    int major;
    char folder[PATH_MAX];
};

/* Fills `toolkit` if the library at `path` is one that shows it. */
bool ct_locate_toolkit(const char *path, struct ct_toolkit *toolkit);

/* Gets a path or a soname, and flags to add for dlopen. Returns true to end the search. */
typedef bool ct_locate_try_fn(void *context, const char *name, int flags);

/* Offers each candidate, best first. Returns whether one ended the search. */
bool ct_locate_cupti(const struct ct_toolkit *toolkit, ct_locate_try_fn *try, void *context);
