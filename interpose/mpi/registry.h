/* The communicators, windows and files that the program holds. Wrappers learn of an object only from here, never from
 * the library, so a handle that is no longer valid cannot fail in a question of ours. */
#pragma once

#include "interpose/mpi/members.h"
#include "lib/format/records.h"

struct ct_mpi_neighbours {
    int sources, targets;
    int *ranks; /* the sources and then the targets; negative for one beyond the edge of a grid */
};

/* Where explicit offsets point, if the view has no holes. */
struct ct_mpi_view {
    int64_t start;
    uint64_t unit; /* bytes; 0 if it has holes */
};

struct ct_mpi_object {
    uint64_t key;
    enum ct_object_kind kind;
    uint32_t flags; /* enum ct_object_flag */
    int rank;
    struct ct_mpi_members local, remote;
    struct ct_mpi_neighbours neighbours;
    struct ct_mpi_view view;
    uint64_t children; /* how many objects all its members have made from it */
};

/* Takes no lock. The result holds for as long as the program may use the handle. NULL if it is unknown. */
struct ct_mpi_object *ct_mpi_registry_find(uint64_t handle);

/* The key of the communicator whose handle is stored at this address, for libraries that are started from one. 0 if it
 * is unknown. */
uint64_t ct_mpi_comm_key_at(const void *comm);

/* Takes over the object's members, also when it fails for lack of memory. */
bool ct_mpi_registry_add(uint64_t handle, struct ct_mpi_object *object);
void ct_mpi_registry_remove(uint64_t handle);

/* How often this number has been asked about before. */
uint64_t ct_mpi_registry_occurrence(uint64_t number);
