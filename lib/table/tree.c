#include "lib/table/tree.h"

#include <sys/param.h>

#include "lib/symbols/outline.h"
#include "lib/table/wording.h"

/* Deeper rows are indented no further, so that their names still fit the column. */
#define MAX_INDENT 60

static void add_sums(const struct ct_profile_sums *sums, struct ct_tree_row *row)
{
    row->calls += sums->calls;
    row->bytes += sums->bytes;
    row->host_ns += sums->host_ns;
    row->gpu_ns += sums->gpu_ns;
    row->wait_ns += sums->wait_ns;
}

static void name_row(const struct ct_tree_node *node, struct ct_tree_row *row)
{
    char label[CT_FRAME_LABEL_BYTES];
    row->depth = (int32_t)node->depth - 1;
    row->function = node->leaf;
    if (node->frame != NULL) {
        ct_outline_label(node->frame, label);
        row->function = node->frame->function[0] != '\0' ? node->frame->function : NULL;
        row->site = node->frame->name;
    }
    ct_wording_append(&row->label, "%*s%s", MIN(2 * row->depth, MAX_INDENT), "",
                      node->frame != NULL ? label : node->leaf);
}

struct ct_tree_row *ct_tree_rows_make(const struct ct_profile_row *sites)
{
    struct ct_path_tree tree = {0};
    struct ct_tree_row *by_node = NULL, *rows = NULL;
    for (const struct ct_profile_row *site = sites; site != sites + arrlen(sites); site++) {
        size_t at = ct_path_tree_add(&tree, site->key.site.site, site->name, site->sums.host_ns + site->sums.gpu_ns);
        for (; at != 0; at = tree.nodes[at].parent)
            add_sums(&site->sums, CT_ARRAY_AT(by_node, at));
    }
    size_t *order = ct_path_tree_order(&tree);
    for (size_t i = 0; tree.nodes != NULL && i < arrlenu(order); i++) {
        struct ct_tree_row row = *CT_ARRAY_AT(by_node, order[i]);
        name_row(&tree.nodes[order[i]], &row);
        arrput(rows, row);
    }
    arrfree(order);
    arrfree(by_node);
    ct_path_tree_free(&tree);
    return rows;
}

void ct_tree_rows_free(struct ct_tree_row *rows)
{
    for (size_t i = 0; i < arrlenu(rows); i++)
        arrfree(rows[i].label);
    arrfree(rows);
}
