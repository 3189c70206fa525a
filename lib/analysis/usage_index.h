/* Finds, and makes at first sight, the rows of the usage tables. Rows are numbered from 1; 0 is none. */
#pragma once

#include "lib/analysis/usage.h"

struct ct_usage_rows {
    uint32_t in[CT_USAGE_KERNELS];
};

void ct_usage_index_open(struct ct_usage *usage);
void ct_usage_index_close(struct ct_usage *usage);
struct ct_usage_rows ct_usage_index_find(struct ct_usage *usage, const struct ct_place *place);
uint32_t ct_usage_index_kernel(struct ct_usage *usage, const struct ct_region *region);
