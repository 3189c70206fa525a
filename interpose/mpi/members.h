/* The members of a group as world ranks, in runs with a constant step. */
#pragma once

#include "interpose/mpi/abi.h"

struct ct_mpi_run {
    int32_t first, count, step;
};

struct ct_mpi_members {
    int size;
    size_t run_count;
    struct ct_mpi_run *runs;
};

/* These two fail for lack of memory. The first takes `size` members, with -1 for any that `world` lacks. */
bool ct_mpi_members_of(ct_mpi_handle group, int size, ct_mpi_handle world, struct ct_mpi_members *members);
bool ct_mpi_members_copy(const struct ct_mpi_members *from, struct ct_mpi_members *members);
void ct_mpi_members_free(struct ct_mpi_members *members);

/* Where a world rank stands among them, or -1. */
int ct_mpi_members_find(const struct ct_mpi_members *members, int rank);

/* The same in every process, for the same members. */
uint64_t ct_mpi_members_hash(const struct ct_mpi_members *members, uint64_t seed);

/* Writes them to the journal, as the first or second group of the object `key`. */
void ct_mpi_members_define(const struct ct_mpi_members *members, uint64_t key, bool second);
