#include "lib/locate/soname.h"

enum {
    MAX_SONAMES = 6
};

const char *ct_locate_soname(enum ct_library library, size_t index)
{
    static const char *const sonames[CT_LIBRARY_COUNT][MAX_SONAMES] = {
        [CT_LIBRARY_MPI] = {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_abi.so.1",
                            "libmpi_abi.so.0"},
        [CT_LIBRARY_NCCL] = {"libnccl.so.2"},
        [CT_LIBRARY_CUBLAS] = {"libcublas.so.13", "libcublas.so.12"},
        [CT_LIBRARY_NVSHMEM] = {"libnvshmem_host.so.3"},
    };
    return index < MAX_SONAMES ? sonames[library][index] : NULL;
}
