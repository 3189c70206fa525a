/* The copies of NCCL whose calls reach our wrappers. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef int ct_nccl_query_fn(void *comm, int *answer);

struct ct_nccl_library {
    uintptr_t begin, end;
    ct_nccl_query_fn *state, *size, *rank, *device; /* NULL where it lacks one */
    atomic_bool is_wrapped;                         /* the program has made a communicator through a wrapper */
    struct ct_nccl_library *next;
};

/* The copy that holds the function `real`. Never NULL. Keeps errno. */
struct ct_nccl_library *ct_nccl_library(const void *real);

/* Whether the wrappers see the calls of the copy that holds `address`. If not, the plugin must record them. */
bool ct_nccl_library_is_wrapped(const void *address);

/* NCCL calls some of its own exports, also on its own threads. */
static inline bool ct_nccl_library_holds(const struct ct_nccl_library *library, uintptr_t address)
{
    return address >= library->begin && address < library->end;
}
