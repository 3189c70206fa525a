/* Rates wander with temperature, so over a long run only a line of many pieces fits a clock. */
#include <math.h>
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/clock/graph.h"
#include "lib/clock/order.h"

#define MAX_PIECES 1024
#define MAX_SLACKS (1 << 21) /* pieces times links */

struct pieces {
    struct ct_clock_graph *graph;
    size_t count;
    int64_t length;
    double *bends; /* for each host, a shift at each of count + 1 points */
};

static void find_slacks(const struct pieces *pieces)
{
    struct ct_clock_graph *graph = pieces->graph;
    const struct ct_order_search search = {graph->with_doubtful, .piece_count = pieces->count,
                                           .piece_length = pieces->length};
    struct ct_order *orders = ct_trace_find_orders(graph->trace, &search);
    for (size_t i = 0; i < arrlenu(orders); i++) {
        const struct ct_order *order = &orders[i];
        const struct ct_clock_link *link = ct_clock_graph_link(graph, order->from, order->to, false);
        if (link != NULL)
            link->piece_slacks[2 * order->piece + (order->from > order->to)] = order->hull.points[0].y;
    }
    ct_orders_free(orders);
}

static double *bends_of(const struct pieces *pieces, uint32_t host)
{
    return &pieces->bends[host * (pieces->count + 1)];
}

/* The shifts at a point between two pieces satisfy both, so the straight line within each piece does too. */
static bool bend_at(const struct pieces *pieces, size_t point, double *shifts)
{
    const struct ct_clock_graph *graph = pieces->graph;
    size_t left = point > 0 ? point - 1 : 0, right = point < pieces->count ? point : left;
    for (ptrdiff_t i = 0; i < 2 * arrlen(graph->links); i++) {
        struct ct_clock_link *link = graph->links[i / 2];
        link->slack[i % 2] = fmin(link->piece_slacks[2 * left + i % 2], link->piece_slacks[2 * right + i % 2]);
    }
    bool fits = ct_clock_graph_satisfy(graph, shifts);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        bends_of(pieces, i)[point] = shifts[i];
        /* Time must keep going forwards. */
        fits &= fabs(shifts[i] - bends_of(pieces, i)[left]) < (double)pieces->length / 2;
    }
    return fits;
}

/* A piece without messages has only the error of the straight line to go by. */
static void update_error(const struct pieces *pieces, struct ct_clock_link *link, int side)
{
    const double *own = bends_of(pieces, link->hosts[side]), *other = bends_of(pieces, link->hosts[1 - side]);
    double error = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        double slack = link->piece_slacks[2 * i + (size_t)side];
        double first = own[i] - other[i], last = own[i + 1] - other[i + 1];
        error = fmax(error, (isfinite(slack) ? slack : link->error[side]) - fmin(first, last) + fabs(last - first));
    }
    link->error[side] = error;
}

bool ct_clock_graph_bend(struct ct_clock_graph *graph)
{
    struct ct_trace *trace = graph->trace;
    size_t affordable = MAX_SLACKS / (arrlenu(graph->links) + 1) + 1;
    struct pieces pieces = {.graph = graph, .count = affordable < MAX_PIECES ? affordable : MAX_PIECES};
    pieces.length = trace->info.duration / (int64_t)pieces.count + 1;
    pieces.bends = ct_trace_allocate(trace, graph->node_count * (pieces.count + 1), sizeof(double));
    for (ptrdiff_t i = 0; i < arrlen(graph->links); i++) {
        graph->links[i]->piece_slacks = ct_memory_allocate(2 * pieces.count, sizeof(double));
        for (size_t j = 0; j < 2 * pieces.count; j++)
            graph->links[i]->piece_slacks[j] = INFINITY;
    }
    find_slacks(&pieces);

    double *shifts = ct_memory_allocate(graph->node_count, sizeof(*shifts));
    bool fits = true;
    for (size_t point = 0; fits && point <= pieces.count; point++)
        fits = bend_at(&pieces, point, shifts);
    free(shifts);
    if (!fits)
        return false;

    for (ptrdiff_t i = 0; i < 2 * arrlen(graph->links); i++)
        update_error(&pieces, graph->links[i / 2], (int)(i % 2));
    for (uint32_t i = 1; i < graph->node_count; i++) {
        trace->clocks[i].bends = bends_of(&pieces, i);
        trace->clocks[i].bend_count = pieces.count;
        trace->clocks[i].bend_begin = 0;
        trace->clocks[i].bend_step = pieces.length;
    }
    ct_trace_settle_times(trace);
    return true;
}
