/* Keeps the tracer's file descriptors apart from the program's, which may close and reuse any number at any time. */
#pragma once

#include <stdbool.h>

/* Gives the calling thread a table of descriptors of its own, which holds nothing of the program's but standard error.
 * Returns false, and changes nothing, before Linux 5.9. Such a thread must not be the last of its process, since the
 * C library would run the program's exit handlers on it. */
bool ct_descriptors_isolate(void);

/* For an isolated thread: lets go of standard error, so that whoever reads it sees its end when the program closes it.
 */
void ct_descriptors_drop_stderr(void);

/* Moves a descriptor to a number that the program is unlikely to reach, and returns that. */
int ct_descriptors_move_high(int fd);
