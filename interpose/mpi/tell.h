/* What the wrappers add to a call so that the reader can compare its types and sizes with those of other ranks. */
#pragma once

#include "interpose/mpi/call.h"

void ct_mpi_tell_signatures(ct_mpi_handle sent, ct_mpi_handle received);

/* For the operation that was recorded last. Its arguments already tell a predefined type. */
CT_INLINE void ct_mpi_tell_signature(struct ct_args args, ct_mpi_handle type)
{
    if (CT_UNLIKELY(args.type == CT_TYPE_DERIVED))
        ct_mpi_tell_signatures(type, type);
}

/* For a collective, whose arguments tell only the type that it sends. */
CT_INLINE void ct_mpi_tell_two_signatures(ct_mpi_handle sent, ct_mpi_handle received)
{
    if (ct_mpi_handle_value(sent ^ received) != 0 || (uint8_t)ct_mpi_type_facts(sent) == CT_TYPE_DERIVED)
        ct_mpi_tell_signatures(sent, received);
}

void ct_mpi_tell_balance(struct ct_balance balance);
