/* Makes one path of a thread's native frames and its Python frames. */
#pragma once

#include "lib/stack/intern.h"
#include "lib/stack/native.h"
#include "lib/stack/python.h"

/* Hold ct_stack_lock. Either stack may be empty. Returns the id of the path, which goes on from `root`. */
uint64_t ct_merge_stacks(enum ct_path_use use, uint64_t root, const struct ct_native_stack *native,
                         struct ct_python_reader reader, struct ct_python_stack *python);
