/* What the parts of the stand-in NCCL share. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

#include "interpose/nccl/abi.h"
#include "tests/nccl/standin/nccl.h"

#define MAX_RANKS 8
#define HIDDEN __attribute__((visibility("hidden")))

struct shared {
    _Atomic uint64_t turn[MAX_RANKS];
    _Atomic uint64_t offer[MAX_RANKS][2];
    _Atomic uint64_t sent[MAX_RANKS][MAX_RANKS], received[MAX_RANKS][MAX_RANKS];
};

struct comm {
    uint64_t hash;
    int size, rank, device;
    bool is_blocking;
    const char *name;
    _Atomic int state;
    uint64_t child_count;
    struct shared *shared;
    void *context;
};

/* What a group does at its end, on a thread of its own. */
struct job {
    void (*run)(struct job *job);
    struct comm *comm, *parent;
    ncclComm_t *made;
    int color, key;
};

HIDDEN extern const struct ct_nccl_profiler *standin_profiler;
HIDDEN extern int standin_mask, standin_version;

HIDDEN ncclResult_t standin_add_job(struct job job);

/* Waits for all members, and tells what each offered. */
HIDDEN void standin_exchange(struct comm *comm, uint64_t offer, uint64_t *offers);
