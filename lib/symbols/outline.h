/* A call path in brief. Of a hundred frames under PyTorch, a reader wants the five that are not a framework's. */
#pragma once

#include "lib/base/map.h"
#include "lib/symbols/site.h"

bool ct_outline_has(const struct ct_site *site, size_t frame);

#define CT_FRAME_LABEL_BYTES 400

/* "solve (solver.c:12)", or "app+0x11d4". */
void ct_outline_label(const struct ct_frame *frame, char label[CT_FRAME_LABEL_BYTES]);

/* The labels, innermost first: "solve (solver.c:12) < main (main.c:40)". A long outline loses its outer end. */
void ct_outline_write(const struct ct_site *site, size_t capacity, char *text);

/* Outlines merged from the outside in. Each ends in a leaf, such as the function that it called. */
struct ct_tree_node {
    const struct ct_frame *frame; /* NULL in a leaf, and in the root */
    const char *leaf;
    size_t parent, depth; /* the root is node 0, and its children have a depth of 1 */
    size_t child_count;
    int64_t weight; /* of all that was added through it */
};

/* Starts as all zeros. */
struct ct_path_tree {
    struct ct_tree_node *nodes; /* an stb_ds array; parents come before their children */
    struct ct_map numbers;
};

/* Returns the index of the leaf. `site` may be NULL, and `leaf` must last. */
size_t ct_path_tree_add(struct ct_path_tree *tree, const struct ct_site *site, const char *leaf, int64_t weight);

/* The indexes of all nodes but the root, as an stb_ds array: each node, and then its children, the heaviest first. */
size_t *ct_path_tree_order(const struct ct_path_tree *tree);

void ct_path_tree_free(struct ct_path_tree *tree);
