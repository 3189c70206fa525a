/* Tells which ABI an MPI library has. It need not be initialised. */
#pragma once

enum ct_mpi_family {
    CT_MPI_UNSEEN,
    CT_MPI_UNKNOWN,
    CT_MPI_OPEN_MPI,
    CT_MPI_MPICH,
    CT_MPI_STANDARD, /* the ABI of MPI 5 */
};

/* The address of a function or variable of the library, or NULL. */
typedef void *ct_locate_symbol_fn(const void *library, const char *name);

enum ct_mpi_family ct_locate_mpi_family(ct_locate_symbol_fn *find, const void *library);

/* The first line of what the library says of itself, or "". The next call of either function overwrites it. */
const char *ct_locate_mpi_version(ct_locate_symbol_fn *find, const void *library);
