/* The fit of the clocks takes a pass over all events, so it is saved beside the journals of a job that has ended. The
 * file is only a cache: without it, or if the journals have changed, the clocks are fitted again. */
#pragma once

#include "lib/model/state.h"

enum ct_fit_flaw {
    CT_FIT_RESTS_ON_DOUBT = 1 << 0,
    CT_FIT_GOES_BACKWARDS = 1 << 1,
};

/* All tasks call these. The first sets the clocks, and returns false if there is no fit for these journals. */
bool ct_fit_load(struct ct_trace *trace, uint32_t *flaws);
void ct_fit_save(struct ct_trace *trace, uint32_t flaws);
