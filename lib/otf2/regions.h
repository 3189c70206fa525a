/* Regions, as texts that hold all of their definition, so that tasks can merge them as they merge strings. */
#pragma once

#include "lib/otf2/definer.h"

/* From malloc. */
char *ct_otf2_region_key(const struct ct_region *region);

void ct_otf2_define_regions(struct ct_otf2_definer *definer);
