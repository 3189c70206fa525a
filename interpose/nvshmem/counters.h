/* Brings what commtrace/nvshmem_count.h counts in kernels into the trace. Without that header, these do nothing.
 * They are called inside a recorded call, where NVSHMEM's GPU is the current one, and keep errno. */
#pragma once

#include <stdbool.h>

/* Whether any source file of the program was compiled with the header. */
bool ct_nvshmem_counters_exist(void);

/* Starts counting in the source files that do not count yet, if NVSHMEM is ready. */
void ct_nvshmem_counters_start(const void *real);

/* Adds the transfers since the last report to the open call, as one operation for each peer and direction. */
void ct_nvshmem_counters_report(void);

void ct_nvshmem_counters_stop(void);
