/* Passes on requests for a sample of all kernels, under COMMTRACE_GPU=sample. Anyone asks by touching the file
 * CT_SAMPLE_FILE in the run's journal folder, so that one process on each host looks at it, and not every rank. */
#pragma once

#include "lib/agent/ward.h"

/* A duty that uses the output's file system. */
void ct_samples_relay(struct ct_ward **wards);
