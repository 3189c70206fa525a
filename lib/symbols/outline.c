#include "lib/symbols/outline.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/text.h"

bool ct_outline_has(const struct ct_site *site, size_t frame)
{
    return frame == site->named_frame || site->frames[frame].kind != CT_CODE_FRAMEWORK;
}

void ct_outline_label(const struct ct_frame *frame, char label[CT_FRAME_LABEL_BYTES])
{
    char whole[2 * CT_FRAME_LABEL_BYTES];
    if (frame->line != 0 && frame->function[0] != '\0')
        snprintf(whole, sizeof(whole), "%.300s (%.400s)", frame->function, frame->name);
    else
        snprintf(whole, sizeof(whole), "%.400s", frame->name);
    ct_text_clean(whole, strlen(whole), CT_FRAME_LABEL_BYTES, label);
}

void ct_outline_write(const struct ct_site *site, size_t capacity, char *text)
{
    static const char rest[] = " < ...";
    size_t used = 0;
    text[0] = '\0';
    for (size_t i = 0; i < site->frame_count; i++) {
        char label[CT_FRAME_LABEL_BYTES];
        if (!ct_outline_has(site, i))
            continue;
        ct_outline_label(&site->frames[i], label);
        if (used + strlen(label) + 2 * sizeof(rest) > capacity) {
            snprintf(text + used, capacity - used, "%s", rest);
            return;
        }
        used += (size_t)snprintf(text + used, capacity - used, "%s%s", used > 0 ? " < " : "", label);
    }
}

static size_t descend(struct ct_path_tree *tree, size_t parent, uint64_t key, struct ct_tree_node node)
{
    size_t index = 1 + ct_map_number(&tree->numbers, (struct ct_key){parent, key});
    if (index < arrlenu(tree->nodes)) {
        tree->nodes[index].weight += node.weight;
        return index;
    }
    node.parent = parent;
    node.depth = tree->nodes[parent].depth + 1;
    tree->nodes[parent].child_count++;
    arrput(tree->nodes, node);
    return index;
}

size_t ct_path_tree_add(struct ct_path_tree *tree, const struct ct_site *site, const char *leaf, int64_t weight)
{
    if (tree->nodes == NULL)
        arrput(tree->nodes, (struct ct_tree_node){0});
    tree->nodes[0].weight += weight;
    size_t at = 0;
    for (size_t i = site != NULL ? site->frame_count : 0; i-- > 0;) {
        if (ct_outline_has(site, i))
            at = descend(tree, at, site->frames[i].key, (struct ct_tree_node){&site->frames[i], .weight = weight});
    }
    return descend(tree, at, ct_key_of(leaf, strlen(leaf), 0).low,
                   (struct ct_tree_node){.leaf = leaf, .weight = weight});
}

/* Siblings of equal weight stay in the order in which they were added. */
static int compare_nodes(const void *left, const void *right)
{
    const struct ct_tree_node *a = *(const struct ct_tree_node *const *)left;
    const struct ct_tree_node *b = *(const struct ct_tree_node *const *)right;
    int order = ct_array_order((int64_t)a->parent, (int64_t)b->parent);
    order = order != 0 ? order : ct_array_order(b->weight, a->weight);
    return order != 0 ? order : (a > b) - (a < b);
}

/* A node's place is its parent's + 1, plus the sizes of the subtrees of the siblings before it. */
size_t *ct_path_tree_order(const struct ct_path_tree *tree)
{
    size_t count = arrlenu(tree->nodes);
    if (count < 2)
        return NULL;
    size_t *sizes = ct_array_reach(NULL, sizeof(size_t), count - 1),
           *next = ct_array_reach(NULL, sizeof(size_t), count - 1);
    size_t *order = ct_array_reach(NULL, sizeof(size_t), count - 2);
    const struct ct_tree_node **sorted = NULL;
    for (size_t i = count - 1; i > 0; i--) {
        sizes[tree->nodes[i].parent] += ++sizes[i];
        arrput(sorted, &tree->nodes[i]);
    }
    ct_array_sort(sorted, sizeof(void *), compare_nodes);
    for (size_t i = 0; i < count - 1; i++) {
        size_t index = (size_t)(sorted[i] - tree->nodes), place = next[sorted[i]->parent];
        order[place] = index;
        next[index] = place + 1;
        next[sorted[i]->parent] += sizes[index];
    }
    arrfree(sorted);
    arrfree(sizes);
    arrfree(next);
    return order;
}

void ct_path_tree_free(struct ct_path_tree *tree)
{
    arrfree(tree->nodes);
    ct_map_free(&tree->numbers);
}
