/* Nothing here recurses, since a chain may run through every rank. */
#include "lib/analysis/hang/graph.h"

#include "lib/base/array.h"

uint32_t ct_graph_add(struct ct_graph *graph, struct ct_node node)
{
    if (graph->nodes == NULL)
        arrput(graph->nodes, (struct ct_node){.rank = -1});
    arrput(graph->nodes, node);
    return (uint32_t)arrlen(graph->nodes) - 1;
}

void ct_graph_link(struct ct_graph *graph, uint32_t from, uint32_t to)
{
    arrput(graph->nodes[from].needs, to);
    arrput(graph->nodes[to].needed_by, from);
}

void ct_graph_free(struct ct_graph *graph)
{
    for (size_t i = 0; i < arrlenu(graph->nodes); i++) {
        arrfree(graph->nodes[i].needs);
        arrfree(graph->nodes[i].needed_by);
    }
    arrfree(graph->nodes);
}

static void *per_node(const struct ct_graph *graph, size_t element_size)
{
    return ct_array_reach(NULL, element_size, arrlenu(graph->nodes));
}

bool *ct_graph_stuck(const struct ct_graph *graph, bool (*ends_alone)(const struct ct_node *))
{
    bool *stuck = per_node(graph, sizeof(bool));
    uint32_t *lacking = per_node(graph, sizeof(uint32_t));
    uint32_t *ended = NULL;
    for (uint32_t i = 1; i < arrlenu(graph->nodes); i++) {
        const struct ct_node *node = &graph->nodes[i];
        lacking[i] = node->flags & CT_NODE_ANY ? 1 : (uint32_t)arrlen(node->needs);
        stuck[i] = !ends_alone(node);
        if (!stuck[i])
            arrput(ended, i);
    }
    while (arrlen(ended) > 0) {
        const uint32_t *waiters = graph->nodes[arrpop(ended)].needed_by;
        for (size_t i = 0; i < arrlenu(waiters); i++) {
            if (stuck[waiters[i]] && --lacking[waiters[i]] == 0) {
                stuck[waiters[i]] = false;
                arrput(ended, waiters[i]);
            }
        }
    }
    arrfree(lacking);
    arrfree(ended);
    return stuck;
}

/* The stuck nodes in the order in which a depth-first search against the edges leaves them. */
static uint32_t *leaving_order(const struct ct_graph *graph, const bool *stuck)
{
    uint32_t *next = per_node(graph, sizeof(uint32_t)); /* 1 + the edges followed, once visited */
    uint32_t *path = NULL, *order = NULL;
    for (uint32_t start = 1; start < arrlenu(graph->nodes); start++) {
        if (!stuck[start] || next[start] != 0)
            continue;
        next[start] = 1;
        arrput(path, start);
        while (arrlen(path) > 0) {
            uint32_t node = arrlast(path);
            const uint32_t *edges = graph->nodes[node].needed_by;
            if (next[node] > arrlenu(edges)) {
                arrput(order, arrpop(path));
                continue;
            }
            uint32_t other = edges[next[node]++ - 1];
            if (stuck[other] && next[other] == 0) {
                next[other] = 1;
                arrput(path, other);
            }
        }
    }
    arrfree(next);
    arrfree(path);
    return order;
}

/* Marks the strong component of `start` with that number, and lists it. False if it needs another component. */
static bool take_component(const struct ct_graph *graph, const bool *stuck, uint32_t start, uint32_t *component,
                           uint32_t **members)
{
    bool is_closed = true;
    component[start] = start;
    arrput(*members, start);
    for (size_t i = 0; i < arrlenu(*members); i++) {
        const uint32_t *needs = graph->nodes[(*members)[i]].needs;
        for (size_t j = 0; j < arrlenu(needs); j++) {
            if (stuck[needs[j]] && component[needs[j]] == 0) {
                component[needs[j]] = start;
                arrput(*members, needs[j]);
            }
            is_closed &= !stuck[needs[j]] || component[needs[j]] == start;
        }
    }
    return is_closed;
}

/* Kosaraju's algorithm. */
uint32_t *ct_graph_knots(const struct ct_graph *graph, const bool *stuck)
{
    uint32_t *order = leaving_order(graph, stuck);
    uint32_t *component = per_node(graph, sizeof(uint32_t));
    uint32_t *knots = per_node(graph, sizeof(uint32_t));
    uint32_t count = 0;
    for (size_t i = arrlenu(order); i-- > 0;) {
        uint32_t *members = NULL;
        if (component[order[i]] == 0 && take_component(graph, stuck, order[i], component, &members) &&
            arrlen(members) > 1) {
            count++;
            for (size_t j = 0; j < arrlenu(members); j++)
                knots[members[j]] = count;
        }
        arrfree(members);
    }
    arrfree(order);
    arrfree(component);
    return knots;
}

uint32_t *ct_graph_search(const struct ct_graph *graph, const uint32_t *starts, struct ct_search search,
                          uint32_t **order)
{
    uint32_t *before = per_node(graph, sizeof(uint32_t));
    for (size_t i = 0; i < arrlenu(starts); i++) {
        if (before[starts[i]] == CT_NO_NODE)
            arrput(*order, starts[i]);
        before[starts[i]] = starts[i];
    }
    for (size_t i = 0; i < arrlenu(*order); i++) {
        uint32_t from = (*order)[i];
        const struct ct_node *node = &graph->nodes[from];
        const uint32_t *edges = search.backwards ? node->needed_by : node->needs;
        for (size_t j = 0; !(node->flags & search.stop) && j < arrlenu(edges); j++) {
            if (search.within[edges[j]] && before[edges[j]] == CT_NO_NODE) {
                before[edges[j]] = from;
                arrput(*order, edges[j]);
            }
        }
    }
    return before;
}
