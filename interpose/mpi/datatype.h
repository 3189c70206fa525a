/* The size and kind of a datatype, cached so that the hot path asks the library nothing. */
#pragma once

#include "interpose/mpi/signature.h"
#include "lib/format/args.h"

#define CT_MPI_TYPE_CACHE_BITS 10
#define CT_MPI_GOLDEN 0x9e3779b97f4a7c15U

/* Threads share the cache without a lock. `check` depends on both the handle and the facts, so the halves of two
 * different stores never pass for an entry. */
struct ct_mpi_type_entry {
    _Atomic uint64_t check;
    _Atomic uint64_t facts; /* size << 8 | enum ct_datatype */
};
extern struct ct_mpi_type_entry ct_mpi_types[1 << CT_MPI_TYPE_CACHE_BITS] __attribute__((visibility("hidden")));

/* Set once a session has been opened, since datatypes can then be used without MPI_Init. */
extern atomic_bool ct_mpi_has_sessions __attribute__((visibility("hidden")));

/* Asks the library. A handle that is plainly no datatype has size 0, and is left for the real call to refuse. */
uint64_t ct_mpi_type_learn(uint64_t type);

/* Call before the datatype is freed, since its handle may be given out again at once. */
void ct_mpi_type_forget(uint64_t type);

bool ct_mpi_may_be_datatype(ct_mpi_handle handle);
uint32_t ct_mpi_type_signature(ct_mpi_handle handle);

CT_INLINE struct ct_mpi_type_entry *ct_mpi_type_entry(uint64_t type)
{
    return &ct_mpi_types[type * CT_MPI_GOLDEN >> (64 - CT_MPI_TYPE_CACHE_BITS)];
}

CT_INLINE uint64_t ct_mpi_type_facts(ct_mpi_handle handle)
{
    uint64_t type = ct_mpi_handle_value(handle);
    struct ct_mpi_type_entry *entry = ct_mpi_type_entry(type);
    uint64_t facts = atomic_load_explicit(&entry->facts, memory_order_relaxed);
    if (CT_LIKELY((atomic_load_explicit(&entry->check, memory_order_relaxed) ^ facts * CT_MPI_GOLDEN) == type))
        return facts;
    return ct_mpi_type_learn(type);
}

/* Arguments with only the count and the element filled in. */
CT_INLINE struct ct_args ct_mpi_elements(int64_t count, ct_mpi_handle type)
{
    uint64_t facts = ct_mpi_type_facts(type);
    uint64_t size = facts >> 8;
    uint64_t elements = (uint64_t)count;
    uint16_t flags = 0;
    if (CT_UNLIKELY(count < 0)) {
        elements = 0;
        flags = CT_FLAG_NEGATIVE;
    }
    if (CT_UNLIKELY(size > UINT32_MAX)) {
        elements *= size;
        size = 1;
    }
    return (struct ct_args){.count = elements, .element_size = (uint32_t)size, .type = (uint8_t)facts, .flags = flags};
}

CT_INLINE uint64_t ct_mpi_bytes(struct ct_args elements)
{
    return elements.count * elements.element_size;
}
