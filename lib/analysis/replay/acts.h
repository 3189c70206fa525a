/* Turns the events of a process into acts. */
#pragma once

#include "lib/analysis/replay/trail.h"

void ct_acts_read(void *part, const struct ct_batch *batch);

/* Ends the acts that more events could have added to, and frees what was needed only for reading. */
void ct_acts_finish(struct ct_trail_process *process);
