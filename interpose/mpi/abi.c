#include "interpose/mpi/abi.h"

#include <pthread.h>

#include "interpose/core/objects.h"
#include "interpose/core/symbol.h"
#include "lib/record/record.h"

struct ct_mpi_abi ct_mpi;

#define SPECIAL_PEERS(any_source, proc_null, root)                                                                     \
    {                                                                                                                  \
        [~(any_source)] = CT_PEER_ANY - CT_PEER_INVALID, [~(proc_null)] = CT_PEER_NONE - CT_PEER_INVALID,              \
        [~(root)] = CT_PEER_THIS_ROOT - CT_PEER_INVALID                                                                \
    }

static const struct ct_mpi_layout layouts[] = {
    [CT_MPI_OPEN_MPI] = {.handle_mask = UINT64_MAX,
                         .handle_size = 8,
                         .status_size = 24,
                         .source_offset = 0,
                         .tag_offset = 4,
                         .error_offset = 8,
                         .special_peers = SPECIAL_PEERS(-1, -2, -4),
                         .in_place = 1,
                         .status_ignore = 0,
                         .cart = 1,
                         .graph = 2,
                         .dist_graph = 3,
                         .lock_exclusive = 1,
                         .thread_multiple = 3,
                         .error_truncate = 15,
                         .error_in_status = 18,
                         .error_pending = 19},
    [CT_MPI_MPICH] = {.handle_mask = UINT32_MAX,
                      .handle_size = 4,
                      .status_size = 20,
                      .source_offset = 8,
                      .tag_offset = 12,
                      .error_offset = 16,
                      .special_peers = SPECIAL_PEERS(-2, -1, -3),
                      .in_place = UINTPTR_MAX,
                      .status_ignore = 1,
                      .cart = 2,
                      .graph = 1,
                      .dist_graph = 3,
                      .lock_exclusive = 234,
                      .thread_multiple = 3,
                      .error_truncate = 14,
                      .error_in_status = 17,
                      .error_pending = 18},
    [CT_MPI_STANDARD] = {.handle_mask = UINT64_MAX,
                         .handle_size = 8,
                         .status_size = 32,
                         .source_offset = 0,
                         .tag_offset = 4,
                         .error_offset = 8,
                         .special_peers = SPECIAL_PEERS(-1, -3, -4),
                         .in_place = 1,
                         .status_ignore = 0,
                         .cart = 211,
                         .graph = 212,
                         .dist_graph = 213,
                         .lock_exclusive = 301,
                         .thread_multiple = 4096,
                         .error_truncate = 15,
                         .error_in_status = 19,
                         .error_pending = 18},
};

static const struct {
    const char *open_mpi;
    uint32_t mpich, standard;
    enum ct_reduction reduction;
} constants[] = {
#define CT_MPI_CONSTANT(name, open_mpi, mpich, standard, reduction)                                                    \
    {open_mpi, mpich, standard, CT_REDUCTION_##reduction},
#include "interpose/mpi/constants.def"
#undef CT_MPI_CONSTANT
};

int64_t ct_mpi_ask_bytes(const void *status)
{
    int64_t bytes = 0;
    ct_mpi.ask.Get_count_c(status, ct_mpi.constants[CT_MPI_BYTE], &bytes);
    return bytes;
}

enum ct_reduction ct_mpi_reduction(ct_mpi_handle op)
{
    for (enum ct_mpi_constant constant = 0; constant <= CT_MPI_NO_OP; constant++) {
        if (ct_mpi_is(op, constant))
            return constants[constant].reduction;
    }
    return CT_REDUCTION_CUSTOM;
}

/* The program may hold a copy of the object, and then that copy is the one in use. */
static ct_mpi_handle find_open_mpi_object(const void *real, const char *name)
{
    void *object = ct_objects_find_global(name);
    return (ct_mpi_handle)(object != NULL ? object : ct_symbol_beside(real, name));
}

static bool find_constants(enum ct_mpi_family family, const void *real)
{
    for (size_t i = 0; i < CT_LENGTH(constants); i++) {
        if (family == CT_MPI_OPEN_MPI)
            ct_mpi.constants[i] = find_open_mpi_object(real, constants[i].open_mpi);
        else
            ct_mpi.constants[i] = family == CT_MPI_MPICH ? constants[i].mpich : constants[i].standard;
        if (ct_mpi.constants[i] == 0)
            return false;
    }
    return true;
}

static bool find_queries(enum ct_mpi_family family, const void *real)
{
    static const struct {
        const char *name;
        size_t offset;
        bool required;
    } queries[] = {
#define CT_MPI_QUERY(name, required, parameters) {"PMPI_" #name, offsetof(struct ct_mpi_queries, name), required},
#include "interpose/mpi/queries.def"
#undef CT_MPI_QUERY
    };
    for (size_t i = 0; i < CT_LENGTH(queries); i++) {
        void *function = ct_symbol_beside(real, queries[i].name);
        if (function == NULL && (queries[i].required || family == CT_MPI_STANDARD))
            return false;
        memcpy((char *)&ct_mpi.ask + queries[i].offset, &function, sizeof function);
    }
    return true;
}

static enum ct_mpi_family load(const void *real)
{
    enum ct_mpi_family family = ct_locate_mpi_family(ct_symbol_beside, real);
    if (family != CT_MPI_UNKNOWN && find_constants(family, real) && find_queries(family, real)) {
        ct_mpi.layout = layouts[family];
        return family;
    }
    struct ct_object library = {.path = "?"};
    ct_objects_at((uintptr_t)real, &library);
    ct_record_limitation("the MPI library %s is not recognised, so its calls have times only. To see messages, use "
                         "Open MPI, an MPI of the MPICH family, or one with the standard ABI",
                         library.path);
    return CT_MPI_UNKNOWN;
}

bool ct_mpi_detect(const void *real)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (ct_mpi_family() == CT_MPI_UNSEEN) {
        pthread_mutex_lock(&lock);
        if (ct_mpi_family() == CT_MPI_UNSEEN)
            atomic_store_explicit(&ct_mpi.family, load(real), memory_order_release);
        pthread_mutex_unlock(&lock);
    }
    return ct_mpi_family() > CT_MPI_UNKNOWN;
}
