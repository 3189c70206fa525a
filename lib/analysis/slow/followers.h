/* A rank that waits for a straggler in some way that is not traced, such as a barrier of Gloo, seems to work as long.
 * Two things together give it away: its work follows the straggler's ups and downs from step to step, and it lies in
 * another place. */
#pragma once

#include "lib/analysis/slow/draft.h"

/* Turns such subjects of the draft into followers. */
void ct_followers_find(struct ct_draft *draft, uint32_t chief, struct ct_columns stretch);
