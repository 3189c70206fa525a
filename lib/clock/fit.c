/* Aligns the clocks of the hosts, so that nothing arrives before it left. docs/clocks.md explains the method. */
#include <math.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/memory.h"
#include "lib/clock/graph.h"
#include "lib/clock/order.h"
#include "lib/clock/saved.h"

#define MAX_TOTAL_DRIFT (100 * CT_MAX_DRIFT) /* along a path of links */
#define ONE_WAY_COST 1e15                    /* more than any link with traffic both ways */

/* The first look at the hosts takes so many operations from each process, or fewer if processes are many. */
#define MOST_FIRST_EVENTS 256
#define LEAST_FIRST_EVENTS 4
#define FIRST_EVENTS_IN_ALL (1 << 17)

/* The processes of a job start within this time. Hosts that seem further apart have wrong dates. */
#define LONGEST_START_NS 30e9

/* Sets how far from the truth it can be, while either host ran, to take the second clock as ahead by `line`. */
static void find_errors(const struct ct_clock_graph *graph, struct ct_line line, struct ct_clock_link *link)
{
    const struct ct_clock_node *first = &graph->nodes[link->hosts[0]], *second = &graph->nodes[link->hosts[1]];
    const double ends[] = {fmin(first->begin, (second->begin - line.offset) / (1 + line.slope)),
                           fmax(first->end, (second->end - line.offset) / (1 + line.slope))};
    link->error[0] = link->error[1] = 0;
    for (size_t i = 0; i < CT_LENGTH(ends); i++) {
        double y = line.offset + line.slope * ends[i];
        link->error[0] = fmax(link->error[0], fabs(ct_clock_bounds_highest(&link->bounds, ends[i]) - y));
        link->error[1] = fmax(link->error[1], fabs(ct_clock_bounds_lowest(&link->bounds, ends[i]) - y));
    }
}

static void follow_link(struct ct_clock_graph *graph, uint32_t host)
{
    struct ct_clock_node *node = &graph->nodes[host];
    const struct ct_clock_link *link = node->toward_root;
    node->offset = node->drift = 0;
    if (link == NULL)
        return;
    bool is_second = link->hosts[1] == host;
    const struct ct_clock_node *parent = &graph->nodes[link->hosts[!is_second]];
    struct ct_line line = link->bounds.best;
    double drift = is_second ? (1 + parent->drift) / (1 + line.slope) - 1 : (1 + parent->drift) * (1 + line.slope) - 1;
    node->drift = fmax(fmin(drift, MAX_TOTAL_DRIFT), -MAX_TOTAL_DRIFT);
    node->offset = parent->offset + (is_second ? -(1 + node->drift) : 1 + parent->drift) * line.offset;
}

/* The line that the nodes' corrections make of a link. */
static struct ct_line chosen_line(const struct ct_clock_graph *graph, const struct ct_clock_link *link)
{
    const struct ct_clock_node *first = &graph->nodes[link->hosts[0]], *second = &graph->nodes[link->hosts[1]];
    return (struct ct_line){(first->offset - second->offset) / (1 + second->drift),
                            (first->drift - second->drift) / (1 + second->drift)};
}

/* Gives each host the line of the link that ties it best to its root, and then moves the offsets to satisfy the other
 * links too. False if that cannot be. */
static bool fit_lines(struct ct_clock_graph *graph, double one_way_cost)
{
    for (ptrdiff_t i = 0; i < arrlen(graph->links); i++) {
        struct ct_clock_link *link = graph->links[i];
        link->cost[0] = link->cost[1] = fmin(fmax(link->error[0], link->error[1]), one_way_cost);
    }
    ct_clock_graph_search(graph);
    for (uint32_t i = 0; i < graph->node_count; i++)
        follow_link(graph, graph->order[i]);

    for (ptrdiff_t i = 0; i < arrlen(graph->links); i++) {
        struct ct_clock_link *link = graph->links[i];
        struct ct_line line = chosen_line(graph, link);
        double scale = 1 + graph->nodes[link->hosts[1]].drift;
        link->slack[0] = scale * (ct_hull_support(&link->bounds.upper, line.slope) - line.offset);
        link->slack[1] = scale * (ct_hull_support(&link->bounds.lower, -line.slope) + line.offset);
    }
    double *shifts = ct_memory_allocate(graph->node_count, sizeof(*shifts));
    bool fits = ct_clock_graph_satisfy(graph, shifts);
    for (uint32_t i = 0; fits && i < graph->node_count; i++)
        graph->nodes[i].offset += shifts[i];
    free(shifts);
    return fits;
}

static void correct_clocks(struct ct_clock_graph *graph)
{
    struct ct_trace *trace = graph->trace;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const struct ct_clock_node *node = &graph->nodes[i];
        struct ct_host_clock *clock = &trace->clocks[i];
        __int128 correction = (__int128)round(node->offset + node->drift * (double)clock->time);
        clock->time = ct_time_limit(clock->time + correction);
        clock->rate += llround(node->drift * (double)clock->rate);
        trace->hosts[i].clock_offset_ns = ct_time_limit(-correction);
        trace->hosts[i].clock_drift_ppm = (1 / (1 + node->drift) - 1) * 1e6;
    }
    for (ptrdiff_t i = 0; i < arrlen(graph->links); i++)
        find_errors(graph, chosen_line(graph, graph->links[i]), graph->links[i]);
    ct_trace_settle_times(trace);
}

/* A chain of messages from a host to the first one limits how much later its times can be; one back, how much earlier.
 */
static void state_errors(struct ct_clock_graph *graph)
{
    struct ct_host *hosts = graph->trace->hosts;
    for (int back = 0; back < 2; back++) {
        for (ptrdiff_t i = 0; i < 2 * arrlen(graph->links); i++)
            graph->links[i / 2]->cost[i % 2] = graph->links[i / 2]->error[(i + back) % 2] + CT_ROUNDING_NS;
        ct_clock_graph_search(graph);
        for (uint32_t i = 0; i < graph->node_count; i++) {
            const struct ct_clock_node *node = &graph->nodes[i];
            double error = fmax(ceil(node->distance), (double)hosts[i].clock_error_ns);
            hosts[i].clock_is_fitted = node->root == 0 && (!back || hosts[i].clock_is_fitted);
            hosts[i].clock_error_ns = hosts[i].clock_is_fitted ? ct_time_limit((__int128)error) : 0;
        }
    }
}

/* Returns whether straight lines fit. */
static bool fit_graph(struct ct_trace *trace, const struct ct_order_search *search, struct ct_clock_graph *graph)
{
    ct_clock_graph_open(trace, graph);
    graph->with_doubtful = search->with_doubtful;
    struct ct_order *orders = ct_trace_find_orders(trace, search);
    for (size_t i = 0; i < arrlenu(orders); i++) {
        struct ct_clock_bounds *bounds = &ct_clock_graph_link(graph, orders[i].from, orders[i].to, true)->bounds;
        *(orders[i].from < orders[i].to ? &bounds->upper : &bounds->lower) = orders[i].hull;
    }
    arrfree(orders);
    for (ptrdiff_t i = 0; i < arrlen(graph->links); i++) {
        ct_clock_bounds_solve(&graph->links[i]->bounds);
        find_errors(graph, graph->links[i]->bounds.best, graph->links[i]);
    }
    /* A growing queue looks like drift to traffic in one direction, so that is believed only where it has to be. */
    return fit_lines(graph, INFINITY) || fit_lines(graph, ONE_WAY_COST);
}

static bool has_doubt(const struct ct_trace *trace)
{
    for (size_t i = 0; i < trace->info.process_count; i++)
        if (trace->info.processes[i].incomplete != 0)
            return true;
    return false;
}

/* A pass reads the processes in order of time, or else the endpoints of one host would all wait for those of another.
 * But the clocks may be hours apart. So the first few operations give a rough offset for each host, by which to read
 * them. */
static int64_t *guess_offsets(struct ct_trace *trace)
{
    uint64_t events = MAX(MIN(FIRST_EVENTS_IN_ALL / trace->info.process_count, MOST_FIRST_EVENTS), LEAST_FIRST_EVENTS);
    struct ct_clock_graph graph;
    fit_graph(trace, &(struct ct_order_search){.with_doubtful = true, .event_limit = events}, &graph);
    int64_t *offsets = ct_memory_allocate(graph.node_count, sizeof *offsets);
    for (uint32_t i = 0; i < graph.node_count; i++) {
        const struct ct_clock_node *node = &graph.nodes[i];
        double gap = graph.nodes[0].begin - graph.nodes[node->root].begin;
        offsets[i] = ct_time_limit(
            (__int128)(node->offset + node->drift * node->begin + (fabs(gap) > LONGEST_START_NS ? gap : 0)));
    }
    ct_clock_graph_close(&graph);
    return offsets;
}

/* Returns a set of enum ct_fit_flaw. */
static uint32_t fit(struct ct_trace *trace)
{
    int64_t *offsets = guess_offsets(trace);
    struct ct_clock_graph graph;
    /* What comes before a pause may be too little to align the rest. The rest is believed if straight lines fit it all.
     */
    struct ct_order_search search = {has_doubt(trace), .host_offsets = offsets};
    bool is_straight = fit_graph(trace, &search, &graph);
    if (!is_straight && search.with_doubtful) {
        ct_clock_graph_close(&graph);
        search.with_doubtful = false;
        is_straight = fit_graph(trace, &search, &graph);
    }
    free(offsets);
    correct_clocks(&graph);
    bool fits = is_straight || ct_clock_graph_bend(&graph);
    state_errors(&graph);
    ct_clock_graph_close(&graph);
    return (search.with_doubtful ? CT_FIT_RESTS_ON_DOUBT : 0) | (fits ? 0 : CT_FIT_GOES_BACKWARDS);
}

void ct_trace_fit_clocks(struct ct_trace *trace)
{
    uint32_t flaws;
    if (!ct_fit_load(trace, &flaws)) {
        flaws = fit(trace);
        ct_fit_save(trace, flaws);
    }
    if (flaws & CT_FIT_RESTS_ON_DOUBT)
        ct_trace_add_job_warning(trace,
                                 "Some operations are missing, so the alignment of the hosts' clocks and its stated "
                                 "error hold only if the others are paired correctly.",
                                 NULL, 0);
    if (flaws & CT_FIT_GOES_BACKWARDS)
        ct_trace_add_job_warning(
            trace,
            "No alignment of the hosts' clocks puts every receive after its send, so some messages "
            "go backwards. A clock may have jumped, or operations may be paired wrongly.",
            NULL, 0);
}
