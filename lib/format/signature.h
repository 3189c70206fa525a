/* Small numbers by which the reader compares the arguments of MPI's members, without the arguments themselves. */
#pragma once

#include <stdbool.h>

#include "lib/format/args.h"

/* The signature of a datatype stands for the sequence of basic types that it gives when it is repeated without end. So
 * int, two ints and a vector of ints have the same, and so have {int, double} and {int, double, int, double}.
 *
 * If the sequence has one basic type only, the signature is its enum ct_datatype. It is CT_SIGNATURE_ANY if the
 * sequence is unknown or has plain bytes in it, since programs use those for data of any type. */
#define CT_SIGNATURE_ANY 0

CT_INLINE uint32_t ct_signature_of(uint8_t type)
{
    return type == CT_TYPE_CHARACTER ? CT_TYPE_INT8 : type > CT_TYPE_BYTE ? type : CT_SIGNATURE_ANY;
}

CT_INLINE bool ct_signature_is_uniform(uint32_t signature)
{
    return signature <= UINT8_MAX;
}

/* One member's part in a collective whose sizes differ from pair to pair. It adds each block that it sends and
 * subtracts each that it expects, weighted by the pair of ranks. If all pairs agree, each sum is zero over the members.
 */
struct ct_balance {
    uint64_t surplus; /* bytes, with no weight */
    uint64_t sizes;
    uint64_t types;      /* bytes times signature; only the low half counts */
    uint64_t is_untyped; /* some block has CT_SIGNATURE_ANY */
};

/* The weight has both ranks in it, so that a single pair which disagrees can be read back from the sum. */
#define CT_BALANCE_RANK_BITS 21

CT_INLINE uint64_t ct_balance_weight(uint32_t from, uint32_t to)
{
    uint64_t a = from + 1ULL, b = to + 1ULL;
    return a + (b << CT_BALANCE_RANK_BITS) + (a * b << 2 * CT_BALANCE_RANK_BITS);
}

/* `bytes` is negative for a block that is expected. */
CT_INLINE void ct_balance_add(struct ct_balance *balance, uint32_t from, uint32_t to, int64_t bytes, uint32_t signature)
{
    uint64_t weighted = (uint64_t)bytes * ct_balance_weight(from, to);
    balance->surplus += (uint64_t)bytes;
    balance->sizes += weighted;
    balance->types += weighted * signature;
    balance->is_untyped |= bytes != 0 && signature == CT_SIGNATURE_ANY;
}
