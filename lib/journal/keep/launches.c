/* Holds the calls whose GPU work is not yet reported, and those that graphs replay, and adds up the work. */
#include <stdlib.h>

#include "lib/journal/keep/state.h"

struct ct_node {
    struct ct_launch origin;
    UT_hash_handle hh;
};

static struct ct_node *find_node(const struct ct_fold *fold, uint64_t id)
{
    struct ct_node *node = NULL;
    HASH_FIND(hh, fold->nodes, &id, sizeof id, node);
    return node;
}

/* A graph can be replayed at any time, so the node's unit is never released. */
static void add_node(struct ct_fold *fold, struct ct_launch origin)
{
    struct ct_node *node = find_node(fold, origin.id);
    if (node != NULL) {
        node->origin = origin;
    } else if ((node = calloc(1, sizeof *node)) != NULL) {
        node->origin = origin;
        HASH_ADD(hh, fold->nodes, origin.id, sizeof origin.id, node);
    }
    fold->doubts[CT_DOUBT_MEMORY] += node == NULL || node->hh.tbl == NULL;
}

/* Adds the note to the open call, and holds that. */
static struct ct_launch hold_call(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    struct ct_unit *unit = stream->current;
    const struct ct_unit_record *entry = &unit->records[stream->entry];
    struct ct_launch launch = {.id = note->words[0], .function = entry->kind, .site = entry->site};
    if (ct_fold_has_room(fold) && ct_unit_append(fold, unit, note)) {
        launch.unit = unit;
        unit->holds++;
    }
    return launch;
}

static void take_launch(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    struct ct_launch *launch = &fold->launches[note->words[0] % CT_FOLD_LAUNCHES];
    ct_unit_release(fold, launch->unit);
    *launch = stream->in_call ? hold_call(fold, stream, note)
                              : (struct ct_launch){.id = note->words[0], .unit = ct_unit_of_note(fold, stream, note)};
}

static void take_clone(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    const struct ct_node *original = find_node(fold, note->words[1]);
    if (original == NULL)
        return;
    struct ct_launch clone = original->origin;
    clone.id = note->words[0];
    clone.unit = ct_unit_of_note(fold, stream, note);
    if (clone.unit != NULL)
        add_node(fold, clone);
}

static void take_work(struct ct_fold *fold, const struct ct_record *note)
{
    enum { START, DURATION, CORRELATION, NODE, STREAM, FIRST, SECOND };
    const uint64_t *word = note->words;
    struct ct_launch cause = {0};
    struct ct_launch *launch = &fold->launches[word[CORRELATION] % CT_FOLD_LAUNCHES];
    if (launch->id == word[CORRELATION] && note->kind != CT_NOTE_MIGRATION) {
        cause = *launch;
        ct_unit_release(fold, launch->unit);
        launch->unit = NULL;
    }
    const struct ct_node *node = word[NODE] != 0 ? find_node(fold, word[NODE]) : NULL;
    if (node != NULL)
        cause = node->origin;

    bool is_kernel = note->kind == CT_NOTE_KERNEL;
    uint64_t keys[] = {cause.function, cause.site, note->kind, word[is_kernel ? FIRST : SECOND], node != NULL ? word[NODE] : 0};
    uint64_t *sums = ct_fold_sums(fold, CT_TOTAL_GPU, keys);
    sums[0]++;
    sums[1] += word[DURATION] != 0 ? word[DURATION] - 1 : 0;
    sums[2] += is_kernel ? 0 : word[FIRST];
}

void ct_fold_take_gpu_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    switch (note->kind) {
    case CT_NOTE_LAUNCH:
        take_launch(fold, stream, note);
        break;
    case CT_NOTE_GRAPH_NODE:
        if (stream->in_call) {
            struct ct_launch origin = hold_call(fold, stream, note);
            if (origin.unit != NULL)
                add_node(fold, origin);
        }
        break;
    case CT_NOTE_GRAPH_CLONE:
        take_clone(fold, stream, note);
        break;
    case CT_NOTE_KERNEL:
    case CT_NOTE_COPY:
    case CT_NOTE_MEMSET:
    case CT_NOTE_MIGRATION:
        take_work(fold, note);
        break;
    case CT_NOTE_NCCL_TICKET:
    case CT_NOTE_NCCL_LAUNCH:
    case CT_NOTE_NCCL_TASK:
        if (stream->in_call)
            ct_unit_append(fold, stream->current, note);
        break;
    default:
        break;
    }
}
