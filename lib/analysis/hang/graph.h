/* A graph of who needs whom. A node ends once all that it needs have ended, or once any has. */
#pragma once

#include "lib/analysis/hang/hang.h"

/* Nodes are numbered from 1. */
#define CT_NO_NODE 0

enum ct_node_kind {
    CT_NODE_JOIN,      /* only combines others */
    CT_NODE_THREAD,    /* without needs, it is inside a call for no known reason */
    CT_NODE_OPERATION, /* likewise */
    CT_NODE_LATE,      /* busy with its own work, or frozen */
    CT_NODE_GONE,      /* will never do it */
    CT_NODE_UNSEEN,
};

enum ct_node_flag {
    CT_NODE_ANY = 1 << 0,    /* one need is enough */
    CT_NODE_VAGUE = 1 << 1,  /* with ANY: some of those it needs may have nothing to do with it */
    CT_NODE_SOFT = 1 << 2,   /* may end by itself, for all that the journal shows */
    CT_NODE_YOUNG = 1 << 3,  /* has not lasted long enough to be sure that it needs anything */
    CT_NODE_MOVING = 1 << 4, /* has not lasted unusually long */
    CT_NODE_FIRM = 1 << 5,   /* has its needs by the library's rules, however young it is */
    CT_NODE_WAITS = 1 << 6,  /* `rank` is held up here */
    CT_NODE_QUEUED = 1 << 7, /* needs the work ahead of it on its stream */
    CT_NODE_BEHIND = 1 << 8, /* may only be waiting for earlier work on another stream */
    CT_NODE_HOLDS = 1 << 9,  /* `rank` holds the lock that it took at `place`; or an epoch, without one */
};

struct ct_node {
    enum ct_node_kind kind;
    uint32_t flags;
    int32_t rank; /* or -1 */
    const struct ct_hang_place *place;
    struct ct_hang_instance *instance; /* the collective that it is, or is a part in */
    uint32_t *needs, *needed_by;       /* stb_ds arrays */
};

struct ct_graph {
    struct ct_node *nodes; /* an stb_ds array */
};

uint32_t ct_graph_add(struct ct_graph *graph, struct ct_node node);
void ct_graph_link(struct ct_graph *graph, uint32_t from, uint32_t to);
void ct_graph_free(struct ct_graph *graph);

/* The results below are stb_ds arrays with an element per node. */

/* Which nodes never end, if only those that `ends_alone` accepts do so without help. */
bool *ct_graph_stuck(const struct ct_graph *graph, bool (*ends_alone)(const struct ct_node *));

/* Numbers from 1 the knots among the stuck nodes: cycles that need no other stuck node. The rest get 0. */
uint32_t *ct_graph_knots(const struct ct_graph *graph, const bool *stuck);

struct ct_search {
    const bool *within;
    bool backwards; /* follow `needed_by` */
    uint32_t stop;  /* flags of nodes that are reached, but not passed */
};

/* For each node that a breadth-first search from `starts` reaches, the one before it; a start is its own. Others get
 * CT_NO_NODE. `order` gains the reached nodes, nearest first. */
uint32_t *ct_graph_search(const struct ct_graph *graph, const uint32_t *starts, struct ct_search search,
                          uint32_t **order);
