#include "interpose/mpi/datatype.h"

#include <errno.h>
#include <fnmatch.h>

struct ct_mpi_type_entry ct_mpi_types[1 << CT_MPI_TYPE_CACHE_BITS];
atomic_bool ct_mpi_has_sessions;

/* Predefined types go by their names, which every ABI shares. The first pattern that matches counts. */
static const struct {
    const char *pattern;
    uint8_t by_size[5]; /* enum ct_datatype, for 1, 2, 4, 8 and 16 bytes */
} kinds[] = {
    {"MPI_@(2*|*_INT)", {0}}, /* the pairs of MPI_MINLOC */
    {"MPI_@(BYTE|PACKED)", {CT_TYPE_BYTE}},
    {"MPI_@(CHAR|CHARACTER)", {CT_TYPE_CHARACTER}},
    {"MPI_*@(BOOL|LOGICAL*)", {CT_TYPE_BOOL, CT_TYPE_BOOL, CT_TYPE_BOOL, CT_TYPE_BOOL}},
    {"MPI_*COMPLEX*", {[3] = CT_TYPE_COMPLEX64, [4] = CT_TYPE_COMPLEX128}},
    {"MPI_LONG_DOUBLE", {[3] = CT_TYPE_FLOAT64, [4] = CT_TYPE_LONG_DOUBLE}},
    {"MPI?(X)_*@(FLOAT|DOUBLE|REAL)*", {[1] = CT_TYPE_FLOAT16, [2] = CT_TYPE_FLOAT32, [3] = CT_TYPE_FLOAT64}},
    {"MPI_@(UNSIGNED*|UINT*)", {CT_TYPE_UINT8, CT_TYPE_UINT16, CT_TYPE_UINT32, CT_TYPE_UINT64}},
    {"MPI_*", {CT_TYPE_INT8, CT_TYPE_INT16, CT_TYPE_INT32, CT_TYPE_INT64}},
};

static enum ct_datatype classify(const char *name, int64_t size)
{
    if (size <= 0 || size > 16 || (size & (size - 1)) != 0)
        return CT_TYPE_DERIVED;
    if (strcmp(name, "MPI_LONG_LONG_INT") == 0)
        return CT_TYPE_INT64;
    if (strstr(name, "BFLOAT16") != NULL)
        return CT_TYPE_BFLOAT16;
    for (size_t i = 0; i < CT_LENGTH(kinds); i++) {
        if (fnmatch(kinds[i].pattern, name, FNM_EXTMATCH) == 0) {
            uint8_t type = kinds[i].by_size[__builtin_ctzll((uint64_t)size)];
            return type != CT_TYPE_NONE ? type : CT_TYPE_DERIVED;
        }
    }
    return CT_TYPE_DERIVED;
}

/* A failed question would go to an error handler that the program may have left fatal, while its own call goes to that
 * of its communicator. So turn away what the library's own check would. */
bool ct_mpi_may_be_datatype(ct_mpi_handle handle)
{
    uint64_t type = ct_mpi_handle_value(handle);
    if (ct_mpi_is(type, CT_MPI_DATATYPE_NULL))
        return false;
    /* MPICH marks the kind of object in bits 26 to 29, and has zero above them only in null handles. */
    if (ct_mpi_family() == CT_MPI_MPICH)
        return (type >> 26 & 0xf) == 3 && type >> 30 != 0;
    /* No object lies in the first page. The standard ABI has its predefined types there. */
    return type >= 4096 || (ct_mpi_family() == CT_MPI_STANDARD && type >> 8 == 2);
}

/* Before MPI_Init and after MPI_Finalize, our question would end the program in the place of its own call. */
static bool may_ask(void)
{
    int has_begun = 0;
    int has_ended = 0;
    return atomic_load_explicit(&ct_mpi_has_sessions, memory_order_relaxed) ||
           (ct_mpi.ask.Initialized(&has_begun) == 0 && has_begun && ct_mpi.ask.Finalized(&has_ended) == 0 &&
            !has_ended);
}

uint64_t ct_mpi_type_learn(uint64_t type)
{
    if (!ct_mpi_may_be_datatype(type) || !may_ask())
        return 0;

    int saved_errno = errno;
    char name[256] = "";
    int length = 0;
    int64_t size = 0;
    uint64_t facts = 0;
    if (ct_mpi.ask.Type_size_x(type, &size) == 0 && size >= 0 && ct_mpi.ask.Type_get_name(type, name, &length) == 0) {
        /* The program may have given a type of its own a name like those of MPI. */
        bool is_built = ct_mpi_signature_find(type, &(uint32_t){0});
        facts = (uint64_t)size << 8 | (is_built ? CT_TYPE_DERIVED : classify(name, size));
        struct ct_mpi_type_entry *entry = ct_mpi_type_entry(type);
        atomic_store_explicit(&entry->facts, facts, memory_order_relaxed);
        atomic_store_explicit(&entry->check, type ^ facts * CT_MPI_GOLDEN, memory_order_relaxed);
    }
    errno = saved_errno;
    return facts;
}

void ct_mpi_type_forget(uint64_t type)
{
    atomic_store_explicit(&ct_mpi_type_entry(type)->check, 0, memory_order_relaxed);
    ct_mpi_signature_forget(type);
}

uint32_t ct_mpi_type_signature(ct_mpi_handle handle)
{
    uint32_t signature;
    return ct_mpi_signature_find(ct_mpi_handle_value(handle), &signature)
               ? signature
               : ct_signature_of((uint8_t)ct_mpi_type_facts(handle));
}
