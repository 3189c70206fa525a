/* A program may call the tracer from a thread whose stack is only a few pages. */
#pragma once

/* Calls `run` on the calling thread, but on a stack of 1 MiB that is mapped for the purpose. It takes some ten
 * microseconds, so it is for rare paths. Without memory for that, it uses the thread's own stack. Keeps errno. */
void ct_large_stack_call(void (*run)(void *), void *argument);
