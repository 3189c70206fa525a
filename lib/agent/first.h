/* Tells which rank was killed first, where MPICH's launcher kills all the others within milliseconds.
 *
 * That launcher has a socket to each rank. When a rank's end closes, it closes its own end, and only then kills the
 * rest. When it ends the job for another reason, it kills them all before it closes anything. So a rank was lost if its
 * socket closed, then one of the launcher's, and only then another rank began to die. The first sign of a death is that
 * the journal closes, since a sleeping thread has that to itself. The system queues all these closings in their true
 * order, however late the agent reads them. */
#pragma once

#include "lib/agent/ward.h"

/* For the agent's loop: starts to follow a new ward, and reads the closings so far. */
void ct_first_follow(struct ct_ward *ward);
void ct_first_look(struct ct_ward **wards);

/* For a task: whether the launcher lost this ward. It may wait a moment for the closings that tell. */
bool ct_first_was_lost(const struct ct_ward *ward);
