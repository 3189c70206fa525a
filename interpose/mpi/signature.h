/* Remembers the signatures of derived datatypes: see lib/format/signature.h. They are worked out as the program builds
 * the types, so the library is never asked to take one apart. */
#pragma once

#include "interpose/mpi/abi.h"
#include "lib/format/signature.h"

/* The blocks of a struct so far. Starts as CT_MPI_EMPTY_SEQUENCE. */
struct ct_mpi_sequence {
    uint64_t sum, power;
    bool is_untyped;
};
#define CT_MPI_EMPTY_SEQUENCE ((struct ct_mpi_sequence){.power = 1})

void ct_mpi_sequence_add(struct ct_mpi_sequence *sequence, uint64_t bytes, uint32_t signature);
uint32_t ct_mpi_sequence_signature(const struct ct_mpi_sequence *sequence);

/* The table takes no lock. A type that is pushed out of it has CT_SIGNATURE_ANY, and is then not checked. */
void ct_mpi_signature_store(uint64_t type, uint32_t signature);
void ct_mpi_signature_forget(uint64_t type);
bool ct_mpi_signature_find(uint64_t type, uint32_t *signature);
