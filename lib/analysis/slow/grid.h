/* The ledger as the searches for slowness see it: times for one step, as real numbers. The searches run one after
 * another, and each *mends* the grid by taking out what it has found. So no time is reported twice, and a large fault
 * hides no smaller one. */
#pragma once

#include "lib/analysis/analysis.h"

#define CT_MILLISECOND 1e6

/* No finding is made of less. */
#define CT_LEAST_LOSS (100 * CT_MILLISECOND)

/* A busy machine may stop a rank once for nearly as long. */
#define CT_LONG_DELAY (750 * CT_MILLISECOND)

/* On a crowded machine, what seems to be more computing must cost this share of the steps' time. */
#define CT_CROWDED_SHARE 0.15

/* Some columns of the ledger. */
struct ct_columns {
    size_t first, end;
};

struct ct_grid {
    struct ct_analysis *analysis;
    const struct ct_ledger *ledger;
    uint32_t process_count;
    size_t column_count;
    struct ct_columns steady;
    double steady_ns;

    /* By column. One that holds no steps counts as one step. */
    double *steps, *lengths, *measured_lengths;
    double *work;     /* by process, and then by column */
    uint32_t **peers; /* an stb_ds array of stb_ds arrays: the groups of two or more that do the same work, or all */
    double **levels;  /* by group and column: the work of its median rank, before any mending */
    uint32_t *groups; /* by process: the group that it is compared with */
    /* By cell: its kernels that communicate were not timed, so its waiting looks like work. It is given the median work
     * of the ranks that were timed. Nobody's waits in such a column are known. */
    bool *is_guessed;
    bool *is_straggler; /* by process: in most steps */
};

void ct_grid_open(struct ct_analysis *analysis, struct ct_grid *grid);
void ct_grid_close(struct ct_grid *grid);

static inline double *ct_grid_work(const struct ct_grid *grid, uint32_t process)
{
    return &grid->work[process * grid->column_count];
}

static inline const struct ct_ledger_waits *ct_grid_waits(const struct ct_grid *grid, uint32_t process)
{
    return &grid->ledger->waits[process * grid->column_count];
}

static inline size_t ct_columns_count(struct ct_columns columns)
{
    return columns.end - columns.first;
}

/* Of values by column. The sum counts every step. */
double ct_grid_sum(const struct ct_grid *grid, const double *values, struct ct_columns columns);
double ct_grid_quantile(const double *values, struct ct_columns columns, double share);
double ct_grid_steps(const struct ct_grid *grid, struct ct_columns columns);

bool ct_grid_has_guesses(const struct ct_grid *grid, struct ct_columns columns);

double ct_grid_most_work(const struct ct_grid *grid, size_t column);

/* In one step, for the mean rank: the time in which it is held and not waiting, and that in which it is waiting. */
double ct_grid_transfer(const struct ct_grid *grid, size_t column);
double ct_grid_waiting(const struct ct_grid *grid, size_t column);

/* The number of calls that communicate in one step, for the mean rank. */
double ct_grid_calls(const struct ct_grid *grid, size_t column);
