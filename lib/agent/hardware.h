/* Reads the GPUs that the wards use and the host's network ports, and keeps what changes beside a ward's journal. */
#pragma once

#include "lib/agent/ward.h"

/* A duty for the background, about once a second. */
void ct_hardware_read(struct ct_ward **wards);

/* For a task: reads once more, since an error of a GPU may be what a ward died of. */
void ct_hardware_read_after_end(const struct ct_ward *ward);
