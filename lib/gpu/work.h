/* Turns CUPTI's records of kernels, copies, memsets and migrations into the journal's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/gpu/cupti_abi.h"

/* How much of a record of this kind is read. 0 for a kind that is not ours. */
size_t ct_work_record_bytes(uint32_t kind);

/* Whether the record is of a kind of ours, and of work that is not left out. */
bool ct_work_is_wanted(const struct ct_cupti_record *record);

/* One thread at a time may write. */
void ct_work_write(const struct ct_cupti_record *record);

/* Called at each launch. What is launched in a pause or between samples is left out, whenever its record comes. */
void ct_work_launched(uint32_t correlation, bool is_wanted);
