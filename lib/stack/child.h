/* Finds a child process's code in this process. A loader's worker runs the same files as its parent, though perhaps at
 * other addresses, so its stacks can be walked by the rules and with the names that hold here. Only one thread may use
 * it, for one child at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads this process's mappings. It comes before the children's. */
void ct_child_read_parent(void);
void ct_child_read(pid_t pid);

/* The address here of the child's code at `address`, or 0 if this process has not loaded that file. */
uintptr_t ct_child_translate(uintptr_t address);

/* How much higher the child has loaded the file whose code lies at `own_address` here. False if it has not. */
bool ct_child_shift(uintptr_t own_address, intptr_t *shift);
