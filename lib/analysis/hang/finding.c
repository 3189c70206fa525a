/* Fills in the parts that findings of all kinds have. */
#include "lib/analysis/hang/state.h"

static int compare_ranks(const void *left, const void *right)
{
    return ct_array_order(*(const int32_t *)left, *(const int32_t *)right);
}

void ct_hang_ranks_settle(int32_t *ranks)
{
    if (ranks == NULL)
        return;
    ct_array_sort(ranks, sizeof *ranks, compare_ranks);
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(ranks); i++) {
        if (ranks[i] >= 0 && (kept == 0 || ranks[kept - 1] != ranks[i]))
            ranks[kept++] = ranks[i];
    }
    stbds_header(ranks)->length = kept;
}

bool ct_hang_ranks_have(const int32_t *ranks, int32_t rank)
{
    return ranks != NULL && bsearch(&rank, ranks, arrlenu(ranks), sizeof rank, compare_ranks) != NULL;
}

/* A thread that waits for requests is shown by those. */
bool ct_hang_is_step(const struct ct_node *node)
{
    if (node->kind != CT_NODE_THREAD)
        return node->kind == CT_NODE_OPERATION;
    return (node->flags & CT_NODE_WAITS) || node->place->kind == CT_PLACE_OUTSIDE ||
           node->place->function->library == CT_LIBRARY_CUDA;
}

/* A message between the same two ranks that only its tag or communicator keeps from this receive. */
static const struct ct_hang_place *find_stray(const struct ct_hang_state *state, const struct ct_hang_place *wait)
{
    const struct ct_hang_place *strays = ct_hang_end_of(state, wait->process)->strays;
    int32_t sender = ct_operation_peer_rank(&wait->operation);
    if ((wait->operation.op != CT_OP_RECV && wait->operation.op != CT_OP_PROBE) || wait->kind == CT_PLACE_STREAM ||
        wait->operation.comm == NULL || ct_hang_has_counterpart(state, &wait->operation))
        return NULL;
    for (size_t i = arrlenu(strays); i-- > 0;) {
        if (sender == CT_PEER_ANY || strays[i].process->rank == sender)
            return &strays[i];
    }
    return NULL;
}

void ct_hang_set_subject(const struct ct_hang_state *state, uint32_t node, struct ct_hang_finding *finding)
{
    const struct ct_node *subject = &state->graph.nodes[node];
    finding->subject = subject->place;
    finding->collective = subject->instance != NULL ? &subject->instance->shown : NULL;
    finding->stray = find_stray(state, subject->place);
}

void ct_hang_add_waiting(const struct ct_hang_state *state, const uint32_t *causes, const bool *stuck,
                         struct ct_hang_finding *finding)
{
    uint32_t *order = NULL;
    uint32_t *before = ct_graph_search(&state->graph, causes, (struct ct_search){stuck, .backwards = true}, &order);
    ct_hang_ranks_settle(finding->culprits);
    ct_hang_ranks_settle(finding->suspects);
    for (size_t i = 0; i < arrlenu(order); i++) {
        const struct ct_node *node = &state->graph.nodes[order[i]];
        if (!(node->flags & CT_NODE_WAITS))
            continue;
        if (!ct_hang_ranks_have(finding->culprits, node->rank))
            arrput(finding->waiting, node->rank);
        if (node->place->duration > finding->waited)
            finding->waited = node->place->duration;
    }
    ct_hang_ranks_settle(finding->waiting);
    arrfree(order);
    arrfree(before);
}

void ct_hang_finding_free(struct ct_hang_finding *finding)
{
    for (size_t i = 0; i < arrlenu(finding->variants); i++)
        arrfree(finding->variants[i].ranks);
    arrfree(finding->variants);
    arrfree(finding->culprits);
    arrfree(finding->suspects);
    arrfree(finding->waiting);
    arrfree(finding->chain);
    arrfree(finding->transfers);
}

void ct_hang_acquit(struct ct_hang_finding *finding)
{
    for (size_t i = 0; i < arrlenu(finding->culprits); i++)
        arrput(finding->suspects, finding->culprits[i]);
    arrfree(finding->culprits);
    ct_hang_ranks_settle(finding->suspects);
}

int32_t ct_hang_sole_accused(const struct ct_hang_finding *finding)
{
    const int32_t *accused = finding == NULL ? NULL : finding->culprits != NULL ? finding->culprits : finding->suspects;
    return arrlen(accused) == 1 ? accused[0] : -1;
}
