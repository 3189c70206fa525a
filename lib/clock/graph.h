/* The hosts of a job, linked by what their messages say about their clocks. */
#pragma once

#include "lib/clock/bounds.h"
#include "lib/model/state.h"

#define CT_ROUNDING_NS 2.0 /* kept between cause and effect, because times are whole nanoseconds */

/* Two hosts that have exchanged something. Its bounds are on the clock of the second, by that of the first. What is
 * indexed by i comes from the messages of hosts[i], and is infinite if it sent none. */
struct ct_clock_link {
    uint32_t hosts[2];
    struct ct_clock_bounds bounds;
    double slack[2];      /* how much later the times of hosts[i] could be put before a message went backwards */
    double error[2];      /* how much later they may truly be, at any moment */
    double cost[2];       /* for ct_clock_graph_search */
    double *piece_slacks; /* two per piece */
};

struct ct_clock_node {
    double offset, drift; /* the host's times are corrected by offset + drift * time */
    double begin, end;
    struct ct_clock_link **links; /* an stb_ds array */

    /* Set by ct_clock_graph_search. A root is the first host of those that can be reached together. */
    uint32_t root;
    double distance;
    struct ct_clock_link *toward_root;
    bool is_reached;
};

struct ct_clock_graph {
    struct ct_trace *trace;
    bool with_doubtful; /* its links rest on doubtful operations too */
    struct ct_map by_hosts;
    struct ct_clock_link **links; /* an stb_ds array */
    struct ct_clock_node *nodes;
    uint32_t node_count;
    uint32_t *order; /* in which the search reached the nodes */
};

void ct_clock_graph_open(struct ct_trace *trace, struct ct_clock_graph *graph);
void ct_clock_graph_close(struct ct_clock_graph *graph);

/* NULL if the hosts have no link and `may_add` is false. */
struct ct_clock_link *ct_clock_graph_link(struct ct_clock_graph *graph, uint32_t a, uint32_t b, bool may_add);

/* Finds the cheapest paths. Going to hosts[i] costs cost[i]. */
void ct_clock_graph_search(struct ct_clock_graph *graph);

/* Changes a shift per host until all are within every link's slack, and the first is 0. False if that cannot be. */
bool ct_clock_graph_satisfy(const struct ct_clock_graph *graph, double *shifts);

/* clock_bend.c. Follows the clocks with lines of many pieces, and updates the links' errors. False if none fit. */
bool ct_clock_graph_bend(struct ct_clock_graph *graph);
