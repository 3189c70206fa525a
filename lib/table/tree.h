/* The call sites of a profile as a tree. */
#pragma once

#include "lib/analysis/profile/rows.h"

/* A frame or a wrapped function, with the sums of all that lies below it. */
struct ct_tree_row {
    int32_t depth; /* from 0 */
    char *label;   /* indented by the depth; an stb_ds array */
    const char *function, *site;
    uint64_t calls, bytes;
    int64_t host_ns, gpu_ns, wait_ns;
};

/* Both arrays are of stb_ds. Each row is followed by its children, the one with the most time first. */
struct ct_tree_row *ct_tree_rows_make(const struct ct_profile_row *sites);
void ct_tree_rows_free(struct ct_tree_row *rows);
