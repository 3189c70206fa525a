/* Records the Python exception that ends a process: its type, and where it was raised. Its message is left out, since
 * that may hold a secret. */
#pragma once

/* For a thread that has Python frames. Only the first call does anything. Do not hold ct_stack_lock. */
void ct_exception_watch(void);
