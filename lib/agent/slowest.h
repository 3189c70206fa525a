/* Has the slowest steps of a run spared, once it looks as if old events will be dropped. The agent of rank 0 reads that
 * rank's steps, and all agents copy the stretches that it asks for. */
#pragma once

#include "lib/agent/ward.h"

/* It asks only for stretches that have ended by this date. */
void ct_slowest_steps_wish(struct ct_ward **wards, uint64_t until_ns);
