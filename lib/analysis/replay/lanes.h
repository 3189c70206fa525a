/* Turns the acts of each process into the lanes and points of a graph, and ties its streams to its host. */
#pragma once

#include "lib/analysis/replay/graph.h"

#define CT_ORIGIN_POINT 0

/* An input before it is filed under its point. Until then, its slack is the time at which it came. */
struct ct_tie {
    uint32_t point;
    struct ct_input input;
};

/* Uses up the trail's acts, and returns an stb_ds array. `first_lanes` gets the host's lane of each process, and then
 * the number of lanes. */
struct ct_tie *ct_lanes_lay_out(struct ct_trail *trail, struct ct_graph *graph, uint32_t *first_lanes);

/* Adds a lane of one point that belongs to no process, and has no time yet. */
void ct_lanes_add_moment(struct ct_graph *graph);

/* The first point of a lane that is not before `time`, or the lane's end. */
uint32_t ct_lane_first_from(const struct ct_graph *graph, const struct ct_lane *lane, int64_t time);

/* Where a lane was at some time. If one act ends just as the next begins, it is the beginning that is meant. */
struct ct_input ct_lane_input_at(const struct ct_graph *graph, const struct ct_lane *lane, int64_t time);
