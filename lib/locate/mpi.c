#include "lib/locate/mpi.h"

#include <stdbool.h>
#include <string.h>

#include "lib/base/compiler.h"

/* Only the first line counts: a library that translates between ABIs goes on to quote the one behind it. */
const char *ct_locate_mpi_version(ct_locate_symbol_fn *find, const void *library)
{
    static char version[8192];
    int (*get_version)(char *text, int *length) = find(library, "PMPI_Get_library_version");
    int length = 0;
    if (get_version == NULL || get_version(version, &length) != 0)
        return "";
    version[strcspn(version, "\n")] = '\0';
    return version;
}

/* A library that has this function but keeps an ABI of its own answers -1. */
static bool has_standard_abi(ct_locate_symbol_fn *find, const void *library)
{
    int (*get_version)(int *major, int *minor) = find(library, "PMPI_Abi_get_version");
    int major = -1;
    int minor = -1;
    return get_version != NULL && get_version(&major, &minor) == 0 && major == 1;
}

static bool has_mpich_abi(const char *version)
{
    static const char *const names[] = {"MPICH", "MVAPICH", "Intel(R) MPI"};
    for (size_t i = 0; i < CT_LENGTH(names); i++) {
        if (strstr(version, names[i]) != NULL)
            return true;
    }
    return false;
}

enum ct_mpi_family ct_locate_mpi_family(ct_locate_symbol_fn *find, const void *library)
{
    if (has_standard_abi(find, library))
        return CT_MPI_STANDARD;
    if (find(library, "ompi_mpi_comm_world") != NULL)
        return CT_MPI_OPEN_MPI;
    return has_mpich_abi(ct_locate_mpi_version(find, library)) ? CT_MPI_MPICH : CT_MPI_UNKNOWN;
}
