/* The columns of each table. Their keys are a promise to users' scripts: add to them, and never rename one. */
#pragma once

#include "lib/table/table.h"

extern const struct ct_column ct_columns_time[];
extern const struct ct_column ct_columns_summary[], ct_columns_findings[], ct_columns_doubts[], ct_columns_functions[],
    ct_columns_communicators[], ct_columns_sizes[], ct_columns_ranges[], ct_columns_sites[], ct_columns_paths[],
    ct_columns_kernels[], ct_columns_bandwidth[], ct_columns_ranks[], ct_columns_waits[], ct_columns_matrix[],
    ct_columns_collective_matrix[], ct_columns_suspicious[], ct_columns_steps[], ct_columns_links[];
