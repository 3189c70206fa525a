/* Tells the journal and the registry of each new communicator, window and file.
 *
 * An object's key must be the same in all its members, and no message may be sent to agree on it. So it is a hash of
 * what they all know: its parent's key, its members, and how many objects came from that parent before it. */
#pragma once

#include "interpose/mpi/registry.h"

/* The predefined communicators, once MPI_Init has succeeded. Calling it again does nothing. */
void ct_mpi_define_world(void);

/* Open sessions tell world ranks to a program that never calls MPI_Init. */
void ct_mpi_session_opened(ct_mpi_handle session);
void ct_mpi_session_closing(ct_mpi_handle session);
void ct_mpi_world_closing(void);

/* A communicator from a call that all members of `parent` make. Each must report it, even with MPI_COMM_NULL. */
void ct_mpi_define_child(uint64_t comm, uint64_t parent);

/* A communicator that only its own members make, or that joins two groups. `parent` may be 0. Calls with the same
 * members that run at once must differ in `tag` or `text`. */
void ct_mpi_define_agreed(uint64_t comm, uint64_t parent, int tag, const char *text);

/* An object with the very members of `parent`. It is asked nothing, so it need not be ready for use. */
void ct_mpi_define_copy(enum ct_object_kind kind, uint64_t handle, uint64_t parent, const char *name);

/* The members of a group that the program passed, as world ranks. False if there are none, or more than `most`. */
bool ct_mpi_read_members(ct_mpi_handle group, int most, struct ct_mpi_members *members);

void ct_mpi_define_name(uint64_t handle, const char *name);
