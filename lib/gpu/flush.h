/* Gets CUPTI to give out its records, at the least cost in records. None of this synchronizes with the GPU. */
#pragma once

#include <stdint.h>

/* Fetches the buffers whose work has all finished. */
void ct_flush_finished(void);

/* To be called about twice a second, by one thread. Also sees to what a slow kernel holds back. */
void ct_flush_regularly(uint64_t timed_since);

/* Gives running work a moment to finish, then takes it as it is. `cause` explains the loss of the rest. */
void ct_flush_everything(const char *cause);
