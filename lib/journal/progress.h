/* Tells a file system that is slow from one that is blocked, by how long the drain's current step has lasted. A step is
 * a few system calls, such as one write of up to 1 MiB. A process has one drain, and so one such clock. */
#pragma once

#include <stdint.h>

/* For the drain: it begins its next step, or has nothing to do. */
void ct_progress_step(void);
void ct_progress_rest(void);

/* How long the current step has lasted, or 0. Only time in which some thread keeps asking counts, at least four times a
 * second, so a process that was stopped and continued does not find its file system blocked. */
uint64_t ct_progress_blocked_ns(void);
