/* Finds, and makes at first sight, the rows of the profile tables. Rows are numbered from 1; 0 is none. */
#pragma once

#include "lib/analysis/profile/profile.h"

struct ct_profile_rows {
    uint32_t in[CT_PROFILE_KERNELS];
};

void ct_profile_index_open(struct ct_profile *profile);
void ct_profile_index_close(struct ct_profile *profile);
struct ct_profile_rows ct_profile_index_find(struct ct_profile *profile, const struct ct_place *place);
uint32_t ct_profile_index_kernel(struct ct_profile *profile, const struct ct_region *region);
