/* Follows waits that are no cycle to where they end: a rank that has gone, is late, or cannot be seen. */
#include "lib/analysis/hang/state.h"

struct inquiry {
    const struct ct_hang_state *state;
    bool *stuck;
    uint32_t *starts;
};

static const struct ct_node *node_at(const struct inquiry *inquiry, uint32_t node)
{
    return &inquiry->state->graph.nodes[node];
}

static struct inquiry begin_inquiry(const struct ct_hang_state *state, bool (*ends_alone)(const struct ct_node *))
{
    struct inquiry inquiry = {state, ct_graph_stuck(&state->graph, ends_alone), NULL};
    for (uint32_t i = 1; i < arrlenu(state->graph.nodes); i++) {
        const struct ct_node *node = node_at(&inquiry, i);
        /* A request counts only through its thread, which another request may release. */
        bool is_start =
            node->kind == CT_NODE_THREAD
                ? node->place->kind != CT_PLACE_OUTSIDE && (node->needs != NULL || (node->flags & CT_NODE_WAITS))
                : (node->flags & CT_NODE_WAITS) && node->place->kind == CT_PLACE_STREAM;
        if (is_start && inquiry.stuck[i])
            arrput(inquiry.starts, i);
    }
    return inquiry;
}

static void end_inquiry(struct inquiry *inquiry)
{
    arrfree(inquiry->stuck);
    arrfree(inquiry->starts);
}

/* The ends of the chains that are of this kind; with CT_NODE_JOIN, those that are inside a call. */
static uint32_t *find_ends(const struct inquiry *inquiry, enum ct_node_kind kind, uint32_t stop)
{
    uint32_t *order = NULL, *ends = NULL;
    struct ct_search search = {.within = inquiry->stuck, .stop = stop};
    uint32_t *before = ct_graph_search(&inquiry->state->graph, inquiry->starts, search, &order);
    for (size_t i = 0; i < arrlenu(order); i++) {
        const struct ct_node *node = node_at(inquiry, order[i]);
        if (node->needs == NULL && (node->kind <= CT_NODE_OPERATION ? CT_NODE_JOIN : node->kind) == kind)
            arrput(ends, order[i]);
    }
    arrfree(order);
    arrfree(before);
    return ends;
}

static uint32_t crowd_of(const struct ct_node *node)
{
    return node->instance != NULL ? node->instance->arrived : 1;
}

/* The largest collective among these nodes, or else the last wait. */
static uint32_t choose_first(const struct inquiry *inquiry, const uint32_t *order, uint32_t passed_over)
{
    uint32_t first = CT_NO_NODE;
    for (size_t i = 0; i < arrlenu(order); i++) {
        const struct ct_node *node = node_at(inquiry, order[i]);
        uint32_t known = first != CT_NO_NODE ? crowd_of(node_at(inquiry, first)) : 0;
        if ((node->flags & CT_NODE_WAITS) && !(node->flags & passed_over) &&
            (crowd_of(node) > known || (known == 1 && node->instance == NULL)))
            first = order[i];
    }
    return first;
}

/* Shows the way to the ends from the largest collective that they hold up, or else from the furthest wait. A host runs
 * ahead of its GPU, so the way avoids what may only be queued behind the operation that blocks, if it can. */
static void trace_chain(const struct inquiry *inquiry, const uint32_t *ends, struct ct_hang_finding *finding)
{
    uint32_t *order = NULL, *next = NULL, first = CT_NO_NODE;
    for (int attempt = 0; attempt < 2 && first == CT_NO_NODE; attempt++) {
        struct ct_search search = {inquiry->stuck, .backwards = true, .stop = attempt == 0 ? CT_NODE_BEHIND : 0};
        arrfree(order);
        arrfree(next);
        next = ct_graph_search(&inquiry->state->graph, ends, search, &order);
        first = choose_first(inquiry, order, search.stop);
    }
    uint32_t last = ends[0], subject = CT_NO_NODE;
    for (uint32_t node = first; node != CT_NO_NODE; node = next[node] != node ? next[node] : CT_NO_NODE) {
        if (ct_hang_is_step(node_at(inquiry, node)))
            arrput(finding->chain, node_at(inquiry, node)->place);
        subject = node_at(inquiry, node)->flags & CT_NODE_WAITS ? node : subject;
        finding->lock = node_at(inquiry, node)->flags & CT_NODE_HOLDS ? node_at(inquiry, node)->place : finding->lock;
        last = node;
    }
    /* A collective that lacks a member, although nobody waits in it any more. */
    for (size_t i = 0; subject == CT_NO_NODE && i < arrlenu(order); i++) {
        if (node_at(inquiry, order[i])->instance != NULL) {
            subject = order[i];
            last = next[subject];
        }
    }
    if (subject != CT_NO_NODE)
        ct_hang_set_subject(inquiry->state, subject, finding);
    finding->rank = node_at(inquiry, last)->rank;
    finding->cause = node_at(inquiry, last)->place;
    arrfree(order);
    arrfree(next);
}

/* Ranks that have gone do not count, since a wait for any rank has no hope in them. */
static bool has_other_ends(const struct inquiry *inquiry, enum ct_node_kind kind)
{
    static const enum ct_node_kind kinds[] = {CT_NODE_JOIN, CT_NODE_LATE, CT_NODE_UNSEEN};
    bool found = false;
    for (size_t i = 0; i < CT_LENGTH(kinds) && !found; i++) {
        uint32_t *ends = kinds[i] != kind ? find_ends(inquiry, kinds[i], 0) : NULL;
        found = ends != NULL;
        arrfree(ends);
    }
    return found;
}

/* Ends that are reached only through a wait for any of several ranks are suspects, unless there is just one. */
static bool find_cause(const struct inquiry *inquiry, enum ct_node_kind kind, struct ct_hang_finding *finding)
{
    uint32_t *ends = find_ends(inquiry, kind, CT_NODE_VAGUE);
    bool is_vague = ends == NULL;
    if (is_vague)
        ends = find_ends(inquiry, kind, 0);
    if (ends == NULL)
        return false;
    *finding = (struct ct_hang_finding){0};
    for (size_t i = 0; i < arrlenu(ends); i++)
        arrput(finding->culprits, node_at(inquiry, ends[i])->rank);
    ct_hang_ranks_settle(finding->culprits);
    bool is_alone = arrlen(finding->culprits) == 1 && !has_other_ends(inquiry, kind);
    if ((is_vague && !is_alone) || kind == CT_NODE_UNSEEN)
        ct_hang_acquit(finding);
    if (kind == CT_NODE_JOIN)
        arrfree(finding->culprits);
    trace_chain(inquiry, ends, finding);
    ct_hang_add_waiting(inquiry->state, ends, inquiry->stuck, finding);
    arrfree(ends);
    return true;
}

static bool may_end(const struct ct_node *node)
{
    if (node->needs == NULL)
        return node->kind != CT_NODE_GONE;
    return (node->flags & CT_NODE_SOFT) || (node->flags & (CT_NODE_YOUNG | CT_NODE_FIRM)) == CT_NODE_YOUNG;
}

bool ct_hang_find_gone(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    struct inquiry inquiry = begin_inquiry(state, may_end);
    for (size_t i = 0; i < state->info->comm_count; i++) {
        struct ct_hang_instance *const *instances = state->comms[i].instances;
        if (arrlen(instances) > 0 && instances[0]->shown.sequence < CT_FIRST_REPLAY &&
            ct_op_class(instances[0]->example.operation.op) == CT_CLASS_COLLECTIVE && inquiry.stuck[instances[0]->all])
            arrput(inquiry.starts, instances[0]->all);
    }
    bool found = find_cause(&inquiry, CT_NODE_GONE, finding);
    if (found) {
        finding->kind = CT_FINDING_GONE;
        finding->verdict = CT_HANG_MISSING;
        finding->certain = finding->subject == NULL || finding->subject->kind != CT_PLACE_POLLING;
    }
    end_inquiry(&inquiry);
    return found;
}

static bool is_moving(const struct ct_node *node)
{
    return node->flags & CT_NODE_MOVING;
}

/* A few ranks that wait for many are early, which is no fault of the many. */
static void judge_lateness(struct ct_hang_finding *finding)
{
    finding->kind = CT_FINDING_LATE;
    finding->verdict = CT_HANG_MISSING;
    if (finding->culprits != NULL && arrlen(finding->culprits) <= arrlen(finding->waiting))
        return;
    finding->kind = CT_FINDING_SLOW;
    finding->verdict = CT_HANG_RUNNING;
    ct_hang_acquit(finding);
}

static bool find_unseen(const struct inquiry *inquiry, struct ct_hang_finding *finding)
{
    if (!find_cause(inquiry, CT_NODE_UNSEEN, finding))
        return false;
    finding->kind = CT_FINDING_UNSEEN;
    finding->verdict = CT_HANG_UNKNOWN;
    return true;
}

bool ct_hang_find_stall(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    struct inquiry inquiry = begin_inquiry(state, is_moving);
    bool found = true;
    if (find_cause(&inquiry, CT_NODE_LATE, finding)) {
        judge_lateness(finding);
    } else if (!find_unseen(&inquiry, finding) && (found = find_cause(&inquiry, CT_NODE_JOIN, finding))) {
        finding->kind = CT_FINDING_INSIDE;
        finding->verdict = CT_HANG_UNKNOWN;
    }
    end_inquiry(&inquiry);
    return found;
}

static bool never(const struct ct_node *node)
{
    (void)node;
    return false;
}

/* Whom the ranks wait for, however briefly: the ranks in their own code at which all chains end. */
bool ct_hang_find_awaited(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    struct inquiry inquiry = begin_inquiry(state, never);
    bool found = find_cause(&inquiry, CT_NODE_LATE, finding);
    if (found) {
        finding->kind = CT_FINDING_SLOW;
        finding->verdict = CT_HANG_RUNNING;
        ct_hang_acquit(finding);
    } else if (state->newcomers != CT_NO_NODE && !state->hang->is_live) {
        /* Some launchers end the job at once when a process exits without having started MPI. */
        found = find_unseen(&inquiry, finding);
    }
    end_inquiry(&inquiry);
    return found;
}
