/* Holds the calls whose GPU work is not yet reported, and those that graphs replay, and adds up the work. */
#include <stdlib.h>

#include "lib/journal/keep/state.h"

/* The words of a note of finished work. */
enum {
    START,
    DURATION,
    CORRELATION,
    NODE,
    STREAM,
    FIRST,
    SECOND,
};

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
    if (note->words[1] == CT_LAUNCH_KERNEL)
        stream->newest_launch = note->words[0];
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

/* The launch of a kernel that went into a graph gets no record. */
static void take_node(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    struct ct_launch *launch = &fold->launches[stream->newest_launch % CT_FOLD_LAUNCHES];
    if (stream->in_call) {
        struct ct_launch origin = hold_call(fold, stream, note);
        if (origin.unit != NULL)
            add_node(fold, origin);
    } else if (launch->id == stream->newest_launch && launch->unit != NULL && launch->function == 0) {
        ct_unit_release(fold, launch->unit);
        launch->unit = launch->plan = NULL;
    }
    stream->newest_launch = 0;
}

/* Steps through the operations that wait on a stream for a kernel, with their weights. */
static uint64_t next_weight(const struct ct_fold *fold, const struct ct_unit *unit, uint32_t *position,
                            struct ct_fold_operation *operation)
{
    while (*position < unit->count && unit->records[*position].type == CT_RECORD_ENTER) {
        struct ct_fold_call call = ct_fold_call_at(unit, *position);
        *position = (uint32_t)(call.end - unit->records);
        if (!call.happened || !ct_fold_next_operation(fold, &call, &(const struct ct_unit_record *){NULL}, operation))
            continue;
        struct ct_args args = ct_args_unpack(operation->words);
        if (((operation->flags | args.flags) & CT_FLAG_ON_STREAM) && operation->op != CT_OP_BLAS)
            return args.count * args.element_size + 1;
    }
    return 0;
}

bool ct_fold_share_time(struct ct_fold *fold, const struct ct_unit *unit, uint64_t time, enum ct_total_clock clock)
{
    struct ct_fold_operation operation;
    uint64_t weight = 0, left = 0;
    for (uint32_t position = 0; (weight = next_weight(fold, unit, &position, &operation)) != 0;)
        left += weight;
    bool has_operations = left != 0;
    for (uint32_t position = 0; left != 0 && (weight = next_weight(fold, unit, &position, &operation)) != 0;) {
        uint64_t share = weight == left ? time : (uint64_t)((double)time * (double)weight / (double)left);
        uint64_t keys[CT_TOTAL_KEYS] = {operation.function, operation.site, ct_fold_find_object(fold, &operation),
                                        clock};
        uint64_t *sums = ct_fold_sums(fold, CT_TOTAL_RUNS, keys);
        sums[0]++;
        sums[1] += share;
        time -= share;
        left -= weight;
    }
    return has_operations;
}

/* Where NCCL's plugin does not tell, the last kernel of a call or group is taken to carry all its operations. */
static const struct ct_unit *carried_calls(const struct ct_launch *launch)
{
    if (launch->plan != NULL || launch->unit == NULL)
        return launch->plan;
    bool is_last = false;
    for (uint32_t i = 0; i < launch->unit->count; i++) {
        const struct ct_unit_record *record = &launch->unit->records[i];
        if (record->type == CT_RECORD_NOTE && record->kind == CT_NOTE_NCCL_TASK)
            return NULL;
        if (record->type == CT_RECORD_NOTE && record->kind == CT_NOTE_LAUNCH && record->words.at[1] == CT_LAUNCH_KERNEL)
            is_last = record->words.at[0] == launch->id;
    }
    return is_last ? launch->unit : NULL;
}

void ct_fold_add_work(struct ct_fold *fold, const struct ct_unit *work)
{
    const struct ct_unit_record *note = work->records;
    const uint64_t *word = note->words.at;
    const struct ct_node *node = word[NODE] != 0 ? find_node(fold, word[NODE]) : NULL;
    struct ct_launch cause = node != NULL ? node->origin : work->cause;
    bool is_kernel = note->kind == CT_NOTE_KERNEL;
    const struct ct_unit *calls = is_kernel && word[NODE] == 0 ? carried_calls(&cause) : NULL;
    if (calls != NULL && ct_fold_share_time(fold, calls, word[DURATION] - 1, CT_TOTAL_TICKS))
        cause = (struct ct_launch){0};

    uint64_t keys[] = {cause.function, cause.site, note->kind, word[is_kernel ? FIRST : SECOND],
                       node != NULL ? word[NODE] : 0};
    uint64_t *sums = ct_fold_sums(fold, CT_TOTAL_GPU, keys);
    sums[0]++;
    sums[1] += word[DURATION] - 1;
    sums[2] += is_kernel ? 0 : word[FIRST];
}

/* Work is carried for as long as its call is, which would otherwise seem to have launched something that never ran. */
static void take_work(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    const uint64_t *word = note->words;
    struct ct_unit *work = word[START] != 0 && word[DURATION] != 0 ? ct_unit_create(fold, stream) : NULL;
    if (work == NULL || !ct_unit_append(fold, work, note)) {
        ct_unit_release(fold, work);
        return;
    }
    struct ct_launch *launch = &fold->launches[word[CORRELATION] % CT_FOLD_LAUNCHES];
    work->kind = CT_UNIT_WORK;
    work->cause = (struct ct_launch){0};
    if (launch->id == word[CORRELATION] && note->kind != CT_NOTE_MIGRATION) {
        work->cause = *launch;
        launch->unit = launch->plan = NULL;
    }
    struct ct_unit *launcher = work->cause.unit;
    if (launcher != NULL)
        ct_unit_follow(fold, work, launcher);
    ct_unit_release(fold, launcher != NULL ? launcher : work);
}

void ct_fold_take_gpu_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note)
{
    switch (note->kind) {
    case CT_NOTE_LAUNCH:
        take_launch(fold, stream, note);
        break;
    case CT_NOTE_GRAPH_NODE:
        take_node(fold, stream, note);
        break;
    case CT_NOTE_GRAPH_CLONE:
        take_clone(fold, stream, note);
        break;
    case CT_NOTE_KERNEL:
    case CT_NOTE_COPY:
    case CT_NOTE_MEMSET:
    case CT_NOTE_MIGRATION:
        take_work(fold, stream, note);
        break;
    default:
        break;
    }
}
