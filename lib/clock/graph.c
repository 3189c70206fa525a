/* Paths and shifts in the graph of hosts. */
#include "lib/clock/graph.h"

#include <math.h>
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/base/memory.h"

void ct_clock_graph_open(struct ct_trace *trace, struct ct_clock_graph *graph)
{
    size_t count = trace->info.host_count;
    *graph = (struct ct_clock_graph){.trace = trace,
                                     .nodes = ct_memory_allocate(count, sizeof(*graph->nodes)),
                                     .node_count = (uint32_t)count,
                                     .order = ct_memory_allocate(count, sizeof(*graph->order))};
    for (size_t i = 0; i < count; i++)
        graph->nodes[i].begin = INFINITY;
    for (size_t i = 0; i < trace->info.process_count; i++) {
        const struct ct_process *process = &trace->info.processes[i];
        struct ct_clock_node *node = &graph->nodes[process->host->index];
        node->begin = fmin(node->begin, (double)process->begin);
        node->end = fmax(node->end, (double)process->end);
    }
}

void ct_clock_graph_close(struct ct_clock_graph *graph)
{
    for (ptrdiff_t i = 0; i < arrlen(graph->links); i++) {
        ct_clock_bounds_free(&graph->links[i]->bounds);
        free(graph->links[i]->piece_slacks);
    }
    for (uint32_t i = 0; i < graph->node_count; i++)
        arrfree(graph->nodes[i].links);
    ct_map_free_all(&graph->by_hosts);
    arrfree(graph->links);
    free(graph->nodes);
    free(graph->order);
}

struct ct_clock_link *ct_clock_graph_link(struct ct_clock_graph *graph, uint32_t a, uint32_t b, bool may_add)
{
    struct ct_key key = {a < b ? a : b, a < b ? b : a};
    struct ct_clock_link *link = ct_map_get(&graph->by_hosts, key);
    if (link == NULL && may_add) {
        link = ct_map_obtain(&graph->by_hosts, key, sizeof(*link));
        *link = (struct ct_clock_link){.hosts = {(uint32_t)key.high, (uint32_t)key.low}};
        arrput(graph->links, link);
        arrput(graph->nodes[a].links, link);
        arrput(graph->nodes[b].links, link);
    }
    return link;
}

static uint32_t reach_next(struct ct_clock_graph *graph)
{
    struct ct_clock_node *nodes = graph->nodes;
    uint32_t best = 0;
    for (uint32_t i = 1; i < graph->node_count; i++)
        if (nodes[best].is_reached || (!nodes[i].is_reached && nodes[i].distance < nodes[best].distance))
            best = i;
    if (nodes[best].toward_root == NULL) {
        nodes[best].distance = 0;
        nodes[best].root = best;
    }
    nodes[best].is_reached = true;
    return best;
}

/* Dijkstra's algorithm. */
void ct_clock_graph_search(struct ct_clock_graph *graph)
{
    for (struct ct_clock_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        node->distance = INFINITY;
        node->toward_root = NULL;
        node->is_reached = false;
    }
    for (uint32_t i = 0; i < graph->node_count; i++) {
        uint32_t host = graph->order[i] = reach_next(graph);
        const struct ct_clock_node *node = &graph->nodes[host];
        for (ptrdiff_t j = 0; j < arrlen(node->links); j++) {
            struct ct_clock_link *link = node->links[j];
            int far = link->hosts[0] == host;
            struct ct_clock_node *other = &graph->nodes[link->hosts[far]];
            if (!other->is_reached && node->distance + link->cost[far] < other->distance) {
                other->distance = node->distance + link->cost[far];
                other->toward_root = link;
                other->root = node->root;
            }
        }
    }
}

/* Bellman and Ford's algorithm. */
bool ct_clock_graph_satisfy(const struct ct_clock_graph *graph, double *shifts)
{
    bool has_moved = true;
    for (uint32_t round = 0; has_moved && round <= graph->node_count; round++) {
        has_moved = false;
        for (ptrdiff_t i = 0; i < 2 * arrlen(graph->links); i++) {
            const struct ct_clock_link *link = graph->links[i / 2];
            double latest = shifts[link->hosts[1 - i % 2]] + link->slack[i % 2] - CT_ROUNDING_NS;
            if (shifts[link->hosts[i % 2]] > latest + CT_ROUNDING_NS / 4) {
                shifts[link->hosts[i % 2]] = latest;
                has_moved = true;
            }
        }
    }
    for (uint32_t i = graph->node_count; i-- > 0;)
        shifts[i] -= shifts[0];
    return !has_moved;
}
