/* Questions to the CUDA driver that change nothing. It is never loaded for them. */
#pragma once

#include <stdbool.h>

bool ct_driver_is_initialized(void);

/* Whether work queued on `stream` now goes into a graph instead of running. Needs no CUPTI. */
bool ct_gpu_is_capturing(void *stream);
