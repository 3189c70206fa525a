/* CUDA graphs: remembers which call made each node, and makes a run of each captured operation for every replay. */
#include <stdlib.h>

#include "lib/resolve/gpu/state.h"

#define MAX_OPEN_REPLAYS 4096

/* The nodes of one graph that communicate. */
struct ct_cuda_graph {
    struct ct_cuda_graph_node {
        uint64_t id;
        struct ct_launch *original; /* held by the table of nodes */
    } * nodes;
    bool is_sorted;
};

static uint64_t graph_of(uint64_t node)
{
    return node >> 32;
}

static bool has_room(struct ct_gpu_stage *stage, size_t count)
{
    if (count >= CT_GPU_MAX_CAPTURED)
        ct_reading_warning(stage->reading,
                           "{} graph nodes are past the limit of 524288 per process, so their replays name no call.", 1,
                           0);
    return count < CT_GPU_MAX_CAPTURED;
}

void ct_gpu_keep_captured(struct ct_gpu_stage *stage, struct ct_run *run)
{
    ct_ledger_hold(stage->ledger, run->unit);
    bool is_timed_by_plugin = stage->has_task_times && run->ticket != 0;
    if (!stage->has_cupti && !is_timed_by_plugin && run->operation.op != CT_OP_BLAS)
        ct_reading_warning(stage->reading,
                           "{} operations were captured into CUDA graphs while nothing timed the GPU, so their replays "
                           "are missing.",
                           1, 0);
    if (is_timed_by_plugin && has_room(stage, arrlenu(stage->captured)))
        arrput(stage->captured, ct_run_hold(run));
}

static bool communicates(const struct ct_launch *node)
{
    return arrlenu(node->runs) > 0 && node->runs[0]->operation.op != CT_OP_BLAS;
}

static struct ct_launch *find_node(const struct ct_gpu_stage *stage, uint64_t id)
{
    return ct_map_get(&stage->nodes, ct_gpu_key(id));
}

/* The replays of any other node tell no more than the graph's launch does. */
static bool has_known_cause(const struct ct_launch *node)
{
    return node != NULL && (node->cause.call != 0 || arrlenu(node->runs) > 0);
}

static bool add_node(struct ct_gpu_stage *stage, uint64_t id, struct ct_launch *node)
{
    if (find_node(stage, id) != NULL || !has_room(stage, stage->nodes.count))
        return false;
    *ct_map_place(&stage->nodes, ct_gpu_key(id)) = ct_launch_hold(node);
    if (has_known_cause(node))
        ct_ledger_hold(stage->ledger, ct_ledger_current(stage->ledger));
    return true;
}

/* CUPTI calls every new node a kernel, also those for events and host functions. So only a node that a launch has just
 * made can carry an operation, and that launch will get no record. */
void ct_gpu_note_node(struct ct_gpu_stage *stage, const uint64_t *word, const struct ct_cause *origin)
{
    struct ct_launch *node = ct_launch_new(stage, CT_ROLE_NODE, origin);
    struct ct_launch *launch = ct_gpu_thread(stage, origin->location)->newest;
    bool is_launched = launch != NULL && launch->list != NULL && launch->role == CT_ROLE_LAUNCH &&
                       !launch->has_record && launch->cause.call == origin->call;
    if (is_launched || origin->call != 0)
        add_node(stage, word[0], node);
    if (!is_launched) {
        ct_launch_drop(stage, node);
        return;
    }
    node->kind = launch->kind;
    node->stream = launch->stream;
    node->device = launch->device;
    node->context = launch->context;
    launch->is_captured = true;
    ct_ledger_tie(stage->ledger, launch->unit, node->unit);
    ct_launch_list(stage, launch, &stage->lingering);
    ct_gpu_add_launch(stage, node);
}

void ct_gpu_note_clone(struct ct_gpu_stage *stage, const uint64_t *word)
{
    struct ct_launch *original = find_node(stage, word[1]);
    if (word[0] == 0 || !has_known_cause(original) || !add_node(stage, word[0], original) || !communicates(original))
        return;
    struct ct_cuda_graph *graph = ct_map_obtain(&stage->graphs, ct_gpu_key(graph_of(word[0])), sizeof *graph);
    arrput(graph->nodes, ((struct ct_cuda_graph_node){word[0], original}));
    graph->is_sorted = false;
}

/* The result is held by `launch`. */
struct ct_run *ct_gpu_replay_run(struct ct_gpu_stage *stage, const struct ct_run *captured, struct ct_launch *launch)
{
    struct ct_run *run = ct_memory_allocate(1, sizeof *run);
    run->unit = ct_ledger_current(stage->ledger);
    run->is_described = run->is_submitted = run->is_replay = true;
    run->operation = captured->operation;
    run->operation.flags |= CT_FLAG_CAPTURED;
    run->operation.id = ct_reading_next_id(stage->reading);
    run->operation.posted = launch->cause.launched;
    run->blas = captured->blas;
    run->operation.blas = captured->operation.blas != NULL ? &run->blas : NULL;
    run->cause = captured->cause;
    run->cause.launched = run->call_end = launch->cause.launched;
    run->ticket = captured->ticket;
    ct_reading_number(stage->reading, &run->operation);
    ct_run_move(stage, run, launch);
    return run;
}

static int compare_runs(const void *left, const void *right)
{
    uint64_t a = (*(struct ct_run *const *)left)->operation.id;
    uint64_t b = (*(struct ct_run *const *)right)->operation.id;
    return (a > b) - (a < b);
}

/* `launch` is NULL if it has been forgotten. The result is held by the index. */
static struct ct_launch *replay_node(struct ct_gpu_stage *stage, const struct ct_launch *launch, struct ct_launch *node,
                                     uint64_t correlation, uint64_t id)
{
    struct ct_launch *replay = ct_launch_new(stage, CT_ROLE_LAUNCH, &node->cause);
    replay->is_replay = true;
    replay->kind = node->kind;
    replay->stream = node->stream;
    replay->device = node->device;
    replay->is_only_a_part = node->is_only_a_part;
    if (launch != NULL) {
        replay->serial = launch->serial;
        replay->stream = launch->stream;
        replay->device = launch->device;
        replay->cause.location = launch->cause.location;
        replay->cause.launched = launch->cause.launched;
        if (launch->cause.range != NULL)
            replay->cause.range = launch->cause.range;
    }

    /* In the order of their calls, which is the same on every rank. */
    if (arrlenu(node->runs) > 1)
        qsort((void *)node->runs, arrlenu(node->runs), sizeof(struct ct_run *), compare_runs);
    for (size_t i = 0; i < arrlenu(node->runs); i++) {
        struct ct_run *captured = node->runs[i];
        if (!captured->is_submitted)
            continue;
        struct ct_run *run = ct_gpu_replay_run(stage, captured, replay);
        if (stage->has_task_times && run->ticket != 0 && arrlenu(captured->replays) < MAX_OPEN_REPLAYS)
            arrput(captured->replays, ct_run_hold(run));
    }
    ct_launch_index(stage, replay, correlation, id);
    replay->references--;
    return replay;
}

static int compare_nodes(const void *left, const void *right)
{
    uint64_t a = ((const struct ct_cuda_graph_node *)left)->original->serial;
    uint64_t b = ((const struct ct_cuda_graph_node *)right)->original->serial;
    return (a > b) - (a < b);
}

/* Communication is replayed here and not when its records come, so that its numbers do not depend on those. */
void ct_gpu_launch_graph(struct ct_gpu_stage *stage, const struct ct_launch *launch, uint64_t id)
{
    struct ct_cuda_graph *graph = id != 0 ? ct_map_get(&stage->graphs, ct_gpu_key(id)) : NULL;
    if (graph == NULL)
        return;
    if (!graph->is_sorted)
        qsort(graph->nodes, arrlenu(graph->nodes), sizeof *graph->nodes, compare_nodes);
    graph->is_sorted = true;
    for (size_t i = 0; i < arrlenu(graph->nodes); i++) {
        struct ct_launch *replay =
            replay_node(stage, launch, graph->nodes[i].original, launch->key.high, graph->nodes[i].id);
        if (launch->is_untimed)
            ct_gpu_retire(stage, replay, 0);
    }
}

/* The launch of a node's record: its own if a call made the node, else the graph's launch, else NULL. */
struct ct_launch *ct_gpu_find_replay(struct ct_gpu_stage *stage, uint64_t correlation, uint64_t node)
{
    struct ct_launch *launch = ct_launch_find(stage, correlation, 0);
    if (launch != NULL) {
        ct_launch_list(stage, launch, &stage->lingering);
        ct_gpu_mark_finished(stage, launch);
        launch->has_record = true;
    }
    struct ct_launch *replay = ct_launch_find(stage, correlation, node);
    if (replay != NULL)
        return replay;
    struct ct_launch *original = find_node(stage, node);
    return has_known_cause(original) ? replay_node(stage, launch, original, correlation, node) : launch;
}

const struct ct_operation *ct_gpu_stage_captured(const struct ct_gpu_stage *stage, uint64_t id, size_t index)
{
    const struct ct_launch *node = id != 0 ? find_node(stage, id) : NULL;
    return node != NULL && index < arrlenu(node->runs) && node->runs[index]->is_submitted
               ? &node->runs[index]->operation
               : NULL;
}

void ct_gpu_free_graphs(struct ct_gpu_stage *stage)
{
    for (size_t i = 0; i < stage->graphs.capacity; i++) {
        struct ct_cuda_graph *graph = stage->graphs.entries[i].value;
        if (graph != NULL)
            arrfree(graph->nodes);
    }
    for (size_t i = 0; i < stage->nodes.capacity; i++)
        ct_launch_drop(stage, stage->nodes.entries[i].value);
    ct_map_free_all(&stage->graphs);
    ct_map_free(&stage->nodes);
    ct_runs_drop(stage, &stage->captured);
}
