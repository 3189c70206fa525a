/* Questions to the CUDA driver that change nothing. It is never loaded for them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool ct_driver_is_initialized(void);

/* Whether work queued on `stream` now goes into a graph instead of running. Needs no CUPTI. */
bool ct_gpu_is_capturing(void *stream);

/* The device of the calling thread's context, or -1. */
int ct_driver_current_device(void);

/* Gives a device's PCI address, such as 0000:3B:00.0. */
bool ct_driver_locate_device(int device, size_t capacity, char *address);
