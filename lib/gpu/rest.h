/* Turns the callbacks of kernel launches off between samples, where they would cost a job that launches bound some 3%.
 *
 * A callback must not be disabled while a thread is in its function: CUPTI can then miss the end of that call, and give
 * all later calls of the thread one correlation id. So the thread that ends a sample only allows the rest. A thread
 * that launches begins it, at the end of a launch, and only if no other is under way. Enabling is safe at any time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Names a function of the driver that launches kernels. Its callback is enabled. */
void ct_rest_add_function(uint32_t id);

/* Does not call CUPTI. */
void ct_rest_allow(bool is_allowed);

/* Enables the callbacks, until a rest is allowed again. Returns CUPTI's result. */
int ct_rest_end(void);

/* To be called from those callbacks. The second returns false for a launch that began during the rest. */
void ct_rest_enter_launch(void);
bool ct_rest_leave_launch(void);
