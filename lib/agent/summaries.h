/* Decides when a ward's journal gets a checkpoint, and deletes the old files that one covers. */
#pragma once

#include "lib/agent/ward.h"

/* A quick duty: tells the drains that the agent is there, and starts urgent tasks for journals that outgrow their
 * limit. */
void ct_summaries_watch(struct ct_ward **wards);

/* A duty in the background: the checkpoints that only save readers time. */
void ct_summaries_catch_up(struct ct_ward **wards);

/* For a task: a few seconds more for a ward that has ended. */
void ct_summaries_finish(struct ct_ward *ward);
