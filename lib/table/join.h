/* Joins two tables with the same columns: rows with equal keys become one, which has the measures of both sides. */
#pragma once

#include "lib/table/table.h"

enum ct_when {
    CT_BEFORE,
    CT_AFTER,
    CT_WHEN_COUNT,
};

#define CT_NO_ROW SIZE_MAX

struct ct_joined_row {
    size_t rows[CT_WHEN_COUNT];  /* the first with these keys in each table, or CT_NO_ROW */
    double *sums[CT_WHEN_COUNT]; /* by column, over all rows with these keys; times are in nanoseconds */
};

/* Returns an stb_ds array, in the order of the first table and then of the second. */
struct ct_joined_row *ct_join_tables(const struct ct_table tables[CT_WHEN_COUNT]);
void ct_join_free(struct ct_joined_row *rows);

/* Whether a column holds amounts that can be added up and compared. */
static inline bool ct_column_is_measure(const struct ct_column *column)
{
    return column->use >= CT_USE_MEASURE;
}
