#include "interpose/mpi/tell.h"

void ct_mpi_tell_signatures(ct_mpi_handle sent, ct_mpi_handle received)
{
    uint32_t signature = ct_mpi_type_signature(sent);
    ct_call_detail(CT_DETAIL_SIGNATURE,
                   (struct ct_words){{signature, received == sent ? signature : ct_mpi_type_signature(received)}});
}

void ct_mpi_tell_balance(struct ct_balance balance)
{
    ct_call_detail(CT_DETAIL_BALANCE,
                   (struct ct_words){{balance.surplus, balance.sizes, (uint32_t)balance.types, balance.is_untyped}});
}
