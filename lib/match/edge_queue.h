/* Puts edges in the order of their ends, and keeps only the longest of each call.
 *
 * Edges are found out of order, by as much as the ranks are apart. The queue holds them until it is told a watermark: a
 * time before which no edge can end that is still to be found. An edge that comes after its time all the same is
 * counted in `late`. */
#pragma once

#include "lib/base/map.h"
#include "lib/base/memory.h"
#include "lib/model/edge.h"

/* Set the first three fields, and zero the rest. */
struct ct_edge_queue {
    void (*deliver)(void *context, const struct ct_edge *edge);
    void *context;
    size_t patience; /* the most edges that it holds for the sake of operations that stay open */
    uint64_t late;

    struct ct_edge *edges, *spare; /* stb_ds arrays */
    struct ct_edge_key *keys, *scratch;
    size_t held_back; /* by the last release */
    int64_t delivered_until;
    struct ct_map locations;
    struct ct_slabs slabs;
    uint64_t release_count;
};

void ct_edge_queue_add(struct ct_edge_queue *queue, const struct ct_edge *edges, size_t count);

/* Delivers the edges that end before `watermark`, once there are enough to be worth sorting. Past its patience, it also
 * delivers some that end before `frontier`, the time that all processes have been read up to. */
void ct_edge_queue_release(struct ct_edge_queue *queue, int64_t watermark, int64_t frontier);

/* Delivers all the rest, and frees the queue. */
void ct_edge_queue_close(struct ct_edge_queue *queue);
