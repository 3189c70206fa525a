/* Names a long array of requests in few bytes, for calls such as MPI_Waitany that get much the same array many times.
 *
 * A thread has a few lists, and the reader has copies of them. A call takes the list that is most like its array, and
 * records only the difference. Order does not count, so the program may close the gaps in its array as it likes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Adds the details that name these handles, but for those that are 0, to the open call. */
void ct_list_name(const uint64_t *handles, size_t count);

/* Frees the calling thread's lists. */
void ct_list_forget(void);
