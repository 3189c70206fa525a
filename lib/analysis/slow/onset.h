/* A rank that has only just turned slow, in a job that still runs.
 *
 * Steps took 0.9 s, and now rank 1 needs 1.8 s. Counting hits against chance takes three or four such steps, or 7 s.
 * But one long step may be a checkpoint, while a second one of the same rank, of a size that no earlier step had, is
 * hardly one. The step that is under way counts as soon as its lateness shows. */
#pragma once

#include "lib/analysis/slow/grid.h"

/* The newest steady columns in which a process is late in that way, or none. `excess` is its work beyond that of its
 * peers, by column. */
struct ct_columns ct_onset_find(const struct ct_grid *grid, uint32_t process, const double *excess);
