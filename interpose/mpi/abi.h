/* What differs between MPI libraries, found at run time so that one binary serves them all.
 *
 * Wrappers take every handle as a whole register and pass it on unchanged. MPICH's are 32 bits wide, so their upper
 * half is rubbish until ct_mpi_handle_value has cleared it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/compiler.h"
#include "lib/format/vocabulary.h"
#include "lib/locate/mpi.h"

typedef uintptr_t ct_mpi_handle;

/* Room for any family's MPI_Status. */
struct ct_mpi_status {
    uint64_t words[4];
};

enum ct_mpi_constant {
#define CT_MPI_CONSTANT(name, open_mpi, mpich, standard, reduction) CT_MPI_##name,
#include "interpose/mpi/constants.def"
#undef CT_MPI_CONSTANT
    CT_MPI_CONSTANT_COUNT,
};

struct ct_mpi_layout {
    uint64_t handle_mask;
    uint8_t handle_size;
    uint8_t status_size, source_offset, tag_offset, error_offset;
    int8_t special_peers[4]; /* CT_PEER_* less CT_PEER_INVALID, for the ranks from -1 down */
    uintptr_t in_place, status_ignore;
    int cart, graph, dist_graph, lock_exclusive, thread_multiple;
    int error_truncate, error_in_status, error_pending;
};

/* Our own questions to the library. All are local, and none passes through a wrapper. */
struct ct_mpi_queries {
#define CT_MPI_QUERY(name, required, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
#include "interpose/mpi/queries.def"
#undef CT_MPI_QUERY
};

struct ct_mpi_abi {
    _Atomic(enum ct_mpi_family) family; /* stored last */
    struct ct_mpi_layout layout;
    ct_mpi_handle constants[CT_MPI_CONSTANT_COUNT];
    struct ct_mpi_queries ask;
};
extern struct ct_mpi_abi ct_mpi __attribute__((visibility("hidden")));

/* Fills in ct_mpi, once, from the library that holds the function `real`. Tells whether its ABI is known. */
bool ct_mpi_detect(const void *real);

CT_INLINE enum ct_mpi_family ct_mpi_family(void)
{
    return atomic_load_explicit(&ct_mpi.family, memory_order_acquire);
}

/* Not for files, which are pointers in every family. */
CT_INLINE uint64_t ct_mpi_handle_value(ct_mpi_handle handle)
{
    return handle & ct_mpi.layout.handle_mask;
}

CT_INLINE uint64_t ct_mpi_handle_at(const void *handles, size_t position)
{
    return ct_mpi.layout.handle_size == 4 ? ((const uint32_t *)handles)[position]
                                          : ((const uint64_t *)handles)[position];
}

CT_INLINE bool ct_mpi_is(ct_mpi_handle handle, enum ct_mpi_constant constant)
{
    return ct_mpi_handle_value(handle) == ct_mpi.constants[constant];
}

CT_INLINE int32_t ct_mpi_peer(int rank)
{
    return rank >= 0 ? rank : CT_PEER_INVALID + (rank >= -4 ? ct_mpi.layout.special_peers[~rank] : 0);
}

CT_INLINE int32_t ct_mpi_tag(int tag)
{
    return tag >= 0 ? tag : CT_TAG_ANY;
}

CT_INLINE int ct_mpi_status_field(const void *status, size_t offset)
{
    int value;
    memcpy(&value, (const char *)status + offset, sizeof value);
    return value;
}

int64_t ct_mpi_ask_bytes(const void *status);

/* Open MPI and MPICH keep the size in fields that their ABIs fix. The standard ABI leaves those open. */
CT_INLINE uint64_t ct_mpi_status_bytes(const void *status)
{
    enum ct_mpi_family family = ct_mpi_family();
    int64_t bytes = 0;
    if (CT_LIKELY(family == CT_MPI_OPEN_MPI))
        memcpy(&bytes, (const char *)status + 16, sizeof bytes);
    else if (CT_LIKELY(family == CT_MPI_MPICH))
        bytes = (uint32_t)ct_mpi_status_field(status, 0) | (int64_t)((uint32_t)ct_mpi_status_field(status, 4) >> 1)
                                                               << 32;
    else
        bytes = ct_mpi_ask_bytes(status);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

enum ct_reduction ct_mpi_reduction(ct_mpi_handle op);
