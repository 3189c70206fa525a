/* Notices the end of a process, and saves what it has left. */
#pragma once

#include "lib/agent/ward.h"

/* Notes that the process is gone, as was seen at `now`. */
void ct_death_note(struct ct_ward *ward, struct ct_clock_sample now);

/* Notes the ends that no pidfd tells of: the system has none, or the process has run another program in its place. */
void ct_death_look_for(struct ct_ward *ward);

/* For a task: writes the rest of an ended ward's spool, and its death if it has one, into its journal. */
void ct_death_save(const struct ct_ward *ward);
