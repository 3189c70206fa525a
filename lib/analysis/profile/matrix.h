/* Who sent how much to whom, by global rank. The three kinds of traffic are kept apart. */
#pragma once

#include "lib/analysis/analyzer.h"

enum ct_traffic {
    CT_TRAFFIC_MESSAGES,
    CT_TRAFFIC_ONE_SIDED,
    CT_TRAFFIC_COLLECTIVE, /* as if each member sent its block straight to those that need it, unless measured */
    CT_TRAFFIC_COUNT,
};

/* Collectives join every pair of ranks, so in larger jobs neighbouring ranks share a row of their matrix. */
#define CT_MATRIX_COLLECTIVE_SIDE 256

struct ct_matrix_cell {
    int32_t from, to;
    uint64_t messages, bytes;
};

struct ct_matrix {
    struct ct_matrix_cell *cells[CT_TRAFFIC_COUNT]; /* stb_ds arrays, once finished; by sender, then receiver */
    int32_t block;                                  /* ranks in a row of the collective matrix, named by the first */

    /* What the cells of the collective matrix are made of, `side` by `side`: NCCL's bytes, and all others. */
    int32_t side;
    double *nccl_bytes, *other_bytes;

    const struct ct_trace_info *info;
    struct ct_flows *processes;
    bool is_whole;
};

extern const struct ct_analyzer ct_matrix_analyzer;

/* Makes the cells of the collective matrix afresh. */
void ct_matrix_list_collectives(struct ct_matrix *matrix);
