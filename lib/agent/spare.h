/* Copies the stretches of a run that somebody wants to outlast the dropping of old events. */
#pragma once

#include "lib/agent/ward.h"

/* A duty in the background. A folder RUN/spared/BEGIN-END, in seconds since 1970, asks for a stretch and receives it.
 */
void ct_spare_stretches(struct ct_ward **wards);
