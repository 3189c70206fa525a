/* The times of a kernel whose record CUPTI has yet to complete.
 *
 * The GPU stamps each kernel's start and end. A flush copies all stamps to the host, and the pending record leads to
 * its own. No header tells of that; it was seen in CUDA 13.0. So a system call reads the memory for us, and nothing is
 * believed for a device until the stamps of an earlier kernel there have agreed with CUPTI's own record of it. That
 * record also ties the GPU's clock to ours: if a kernel stamped 7,000 ns and its record says tick 900, then at 3 ticks
 * a nanosecond a stamp of 7,100 is tick 1,200.
 *
 * One thread at a time may call these. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

/* Notes where the stamps of a pending kernel will lie, if its device needs an example. */
void ct_stamps_note(const struct ct_cupti_kernel *pending);

/* Compares them with its complete record. Any other record is ignored. */
void ct_stamps_check(const struct ct_cupti_kernel *complete);

/* Copies a pending record, and fills in the times that it has so far; 0 for one to come. Fails if they cannot be known,
 * or if they do not lie between `earliest` and now. */
bool ct_stamps_read(const struct ct_cupti_kernel *pending, uint64_t earliest, struct ct_cupti_kernel *copy);

/* How long ago a time was, in nanoseconds. Ask only once ct_stamps_read has succeeded. */
uint64_t ct_stamps_age_ns(uint64_t time);
