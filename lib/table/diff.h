/* What changed between two reports. Amounts are given for one step of the mean rank, so that runs of different lengths
 * and sizes compare. If either run has no steps, each whole run counts as one. */
#pragma once

#include "lib/table/join.h"

struct ct_diff_side {
    const struct ct_report *report;
    uint64_t first_step, steps; /* that are compared; 0 if the runs are compared whole */
    int64_t ns;                 /* of the mean step, or of the run */
};

struct ct_diff_row {
    const struct ct_joined_row *joined;
    /* The sum of the row's costs on the host, or of those on the GPU if that changed more. */
    double ns[CT_WHEN_COUNT];
    double effect_ns; /* after less before */
};

struct ct_diff_table {
    struct ct_table tables[CT_WHEN_COUNT];
    struct ct_joined_row *joined; /* its sums are for one step of the mean rank */
    struct ct_diff_row *rows;     /* an stb_ds array, with the greatest effect first */
};

#define CT_DIFF_TABLE_COUNT 5

struct ct_diff {
    struct ct_diff_side sides[CT_WHEN_COUNT];
    double change;                       /* 0.05 if the second is 5% slower */
    double strong_scaling, weak_scaling; /* efficiencies; -1 if the runs have equally many ranks */
    char *verdict;                       /* an stb_ds string of whole sentences */
    char **doubts;                       /* an stb_ds array of such */
    struct ct_diff_table tables[CT_DIFF_TABLE_COUNT];
};

/* Either both reports were narrowed to some steps, or neither was. */
void ct_diff_open(const struct ct_report *before, const struct ct_report *after, struct ct_diff *diff);
void ct_diff_close(struct ct_diff *diff);

/* The side from which to take a row's keys: the second, if it has the row. */
static inline enum ct_when ct_diff_named_by(const struct ct_diff_row *row)
{
    return row->joined->rows[CT_AFTER] != CT_NO_ROW ? CT_AFTER : CT_BEFORE;
}
