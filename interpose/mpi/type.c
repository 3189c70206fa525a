/* Follows the datatypes that the program builds, for their signatures. */
#include "interpose/mpi/call.h"

static void forget(bool known, const void *type)
{
    if (known && type != NULL)
        ct_mpi_type_forget(ct_mpi_handle_at(type, 0));
}

static void remember(const void *made, uint32_t signature)
{
    ct_mpi_type_forget(ct_mpi_handle_at(made, 0));
    ct_mpi_signature_store(ct_mpi_handle_at(made, 0), signature);
}

/* A run of blocks with one signature is added at once, since a struct may have millions. */
static uint32_t signature_of_struct(int count, const int *lengths, const void *types)
{
    struct ct_mpi_sequence sequence = CT_MPI_EMPTY_SEQUENCE;
    uint32_t signature = CT_SIGNATURE_ANY;
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        ct_mpi_handle type = ct_mpi_handle_at(types, (size_t)i);
        uint32_t next = ct_mpi_type_signature(type);
        if (next != signature) {
            ct_mpi_sequence_add(&sequence, bytes, signature);
            signature = next;
            bytes = 0;
        }
        bytes += ct_mpi_bytes(ct_mpi_elements(lengths[i], type));
    }
    ct_mpi_sequence_add(&sequence, bytes, signature);
    return ct_mpi_sequence_signature(&sequence);
}

/* Inlined, since the recorder knows an open call by the frame of its wrapper. */
CT_INLINE bool show(struct ct_symbol *called)
{
    if (!ct_call_begin(&called->function))
        return false;
    ct_mpi_enter_bare(&(struct ct_mpi_call){.function = &called->function, .site = CT_CALL_PATH});
    return true;
}

#define CT_MPI_TABLE "interpose/mpi/type.def"
#include "interpose/mpi/wrapper.h"
