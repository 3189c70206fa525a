/* A run as points in time, and what each had to wait for.
 *
 * A point follows the one before it in its lane, and may have inputs from other lanes. It is *ready* when the last of
 * these has come, and the time from then on is its own. The *slack* of each is how much earlier than that it came.
 *
 *     rank 0    A ---- work 3 ---- B ......... waits 4 ......... transfer 1 - C
 *     rank 1    D -------------------- work 7 ------------------ E
 *
 * C has B before it with a slack of 4, and E as an input with none. If rank 1 worked for only 2, C would come 4
 * earlier, and not 5, because then B would be the last. */
#pragma once

#include "lib/analysis/replay/trail.h"

/* What a point's own time is. */
enum ct_effort {
    CT_EFFORT_FIXED,
    CT_EFFORT_HOST,
    CT_EFFORT_GPU,
    CT_EFFORT_TRANSFER,
};

struct ct_point {
    int64_t time;
    int64_t slack;  /* of the point before it */
    int64_t own_ns; /* as far as a change can alter it */
    /* A piece of work may have several points. The first has the time of them all, and the others have -1. */
    float piece_ns;
    float bytes;
    uint32_t likeness; /* dense, and different for each effort */
    uint32_t lane;
    uint32_t first_input; /* the inputs end where those of the next point begin */
    uint8_t effort;       /* enum ct_effort */
    bool is_long, ends_act;
};

struct ct_input {
    int64_t slack;
    uint32_t from;
    float share; /* it came so far through the work of the point after `from` */
    bool is_remote, is_send;
};

/* A collective's meeting is a lane of one point, which belongs to no process. So is the first point of all, which
 * stands for whatever came before the replay. */
#define CT_NO_PROCESS UINT32_MAX

struct ct_lane {
    uint32_t process, location;
    uint32_t first, end; /* of its points */
};

/* Its arrays are stb_ds arrays. */
struct ct_graph {
    const struct ct_stretches *stretches;
    double weights[CT_CELL_COUNT];
    size_t process_count, point_count, likeness_count;
    struct ct_point *points; /* with one more at the end, for its `first_input` */
    struct ct_input *inputs;
    struct ct_lane *lanes;
    uint32_t *order; /* of the points, each after all that it needs */
    bool *is_linked; /* by process: whether it needed another, or was needed */
    bool has_links;
};

/* Uses up the acts and needs of a finished trail. */
void ct_graph_open(struct ct_trail *trail, struct ct_graph *graph);
void ct_graph_close(struct ct_graph *graph);

CT_INLINE uint32_t ct_graph_process(const struct ct_graph *graph, uint32_t point)
{
    return graph->lanes[graph->points[point].lane].process;
}

CT_INLINE bool ct_graph_is_work(const struct ct_point *point)
{
    return point->effort == CT_EFFORT_HOST || point->effort == CT_EFFORT_GPU;
}

/* For how many like it a point stands. */
CT_INLINE double ct_graph_weight(const struct ct_graph *graph, const struct ct_point *point)
{
    return point->is_long ? 1 : graph->weights[ct_stretches_cell(graph->stretches, point->time)];
}
