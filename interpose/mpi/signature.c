/* A signature is a weighted mean of the basic types of a datatype's bytes, in arithmetic modulo a prime. The byte at
 * position i has the weight x^i. A mean does not change when the sequence is repeated, and the mean of one type is that
 * type.
 *
 * Take {int32, float64}. The bytes from a to b weigh x^a - x^b together, but for a common factor. So its signature is
 * (int32 (1 - x^4) + float64 (x^4 - x^12)) / (1 - x^12). */
#include "interpose/mpi/signature.h"

#include "interpose/mpi/datatype.h"

#define PRIME 2147483647U
#define X 950706376U /* a primitive root */
#define TABLE_BITS 13

static uint64_t raise_to(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1, base = base * base % PRIME)
        result = exponent & 1 ? result * base % PRIME : result;
    return result;
}

void ct_mpi_sequence_add(struct ct_mpi_sequence *sequence, uint64_t bytes, uint32_t signature)
{
    uint64_t next = sequence->power * raise_to(X, bytes) % PRIME;
    sequence->sum = (sequence->sum + (PRIME + sequence->power - next) * signature) % PRIME;
    sequence->power = next;
    sequence->is_untyped |= bytes != 0 && signature == CT_SIGNATURE_ANY;
}

uint32_t ct_mpi_sequence_signature(const struct ct_mpi_sequence *sequence)
{
    uint64_t inverse = raise_to((PRIME + 1 - sequence->power) % PRIME, PRIME - 2);
    return sequence->is_untyped ? CT_SIGNATURE_ANY : (uint32_t)(sequence->sum * inverse % PRIME);
}

/* An entry is one word: 32 bits of the handle's hash that its position does not tell, a one, and the signature. */
static _Atomic uint64_t table[1 << TABLE_BITS];

static _Atomic uint64_t *entry_of(uint64_t type)
{
    return &table[type * CT_MPI_GOLDEN >> (64 - TABLE_BITS)];
}

static uint64_t mark_of(uint64_t type)
{
    return (type * CT_MPI_GOLDEN << TABLE_BITS | 1U << 31) & ~(uint64_t)PRIME;
}

void ct_mpi_signature_store(uint64_t type, uint32_t signature)
{
    atomic_store_explicit(entry_of(type), mark_of(type) | signature, memory_order_relaxed);
}

bool ct_mpi_signature_find(uint64_t type, uint32_t *signature)
{
    uint64_t rest = atomic_load_explicit(entry_of(type), memory_order_relaxed) ^ mark_of(type);
    *signature = rest <= PRIME ? (uint32_t)rest : CT_SIGNATURE_ANY;
    return rest <= PRIME;
}

void ct_mpi_signature_forget(uint64_t type)
{
    if (ct_mpi_signature_find(type, &(uint32_t){0}))
        atomic_store_explicit(entry_of(type), 0, memory_order_relaxed);
}
