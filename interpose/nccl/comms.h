/* The process's communicators, and the keys by which their members find each other in a trace with no message sent.
 *
 * NCCL may store a new handle long after the call that asked for it, and answers no question about it until it is
 * ready. So each gets an odd stand-in handle at once, and is defined when it is first seen ready. All keep errno. */
#pragma once

#include <stddef.h>

#include "interpose/nccl/library.h"

#define CT_NCCL_MAX_NAME 256

struct ct_nccl_comm {
    uint64_t key; /* 0 if only the plugin can tell it */
    uint64_t parent_key;
    int size, rank; /* 0 and -1 where unknown */
    char name[CT_NCCL_MAX_NAME];
};

/* The key of the how-manieth communicator that the member `rank` makes from these bytes. `seed` is a parent's key. */
uint64_t ct_nccl_next_key(uint64_t seed, const void *bytes, size_t length, int rank) __attribute__((nonnull));
uint64_t ct_nccl_derive_key(uint64_t key, uint64_t word);
uint64_t ct_nccl_unique_key(void); /* that no other process has */

void ct_nccl_comm_define(const struct ct_nccl_comm *comm, uint64_t handle, int device);

/* Begins a communicator, and returns its stand-in handle, or 0 if there is no memory. */
uint64_t ct_nccl_comm_expect(const struct ct_nccl_comm *comm);

/* After the call that began it: NCCL has stored its handle in `*place`, or will. NULL if the call failed. */
void ct_nccl_comm_arrive(const struct ct_nccl_library *library, uint64_t stand_in, void *const *place);

/* Gives NCCL's own id to a communicator with this size and rank that has no key yet. */
void ct_nccl_comm_identify(uint64_t id, int size, int rank);

/* Notes the handles that NCCL has stored since, while the places that hold them are sure to be in use. */
void ct_nccl_comms_collect(void);

struct ct_nccl_member {
    uint64_t key; /* 0 if unknown */
    int rank;     /* -1 if unknown */
};

/* For a handle that the program passes to NCCL. With a `library`, defines it if it has become ready. */
struct ct_nccl_member ct_nccl_comm_use(const struct ct_nccl_library *library, void *handle);
void ct_nccl_comm_forget(void *handle);
