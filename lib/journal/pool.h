/* The chunks of this process's spool. Taking one needs no lock. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/journal/spool.h"

struct ct_pool {
    char path[PATH_MAX];            /* empty without a spool */
    struct ct_spool_header *header; /* without a spool, `private_header` */
    struct ct_spool_header private_header;
    _Atomic bool has_stem, has_private_chunks;
    pthread_mutex_t growth;
    _Atomic uint32_t count;
    struct ct_chunk *chunks[CT_SPOOL_MAX_CHUNKS];
};

/* Creates the spool of the journal `name`, with no chunks yet. `pool` must be all zeros, and is usable even after a
 * failure. */
bool ct_pool_create(struct ct_pool *pool, const char *name, mode_t mode, uint64_t job_id, struct ct_error *error);

/* Notes in the spool where its journal is. */
void ct_pool_set_stem(struct ct_pool *pool, const char *stem);

/* Grows the pool to `count` chunks. Where shared memory fails, it adds private memory and returns false. */
bool ct_pool_grow(struct ct_pool *pool, uint32_t count, struct ct_error *error);

/* Adds `count` chunks. They are in shared memory only while that stays half free, since the program may need it. */
bool ct_pool_grow_sparingly(struct ct_pool *pool, uint32_t count);

/* Returns a chunk in CT_CHUNK_CLAIMED, or NULL if none is free. */
struct ct_chunk *ct_pool_claim(struct ct_pool *pool);

/* Notes in the spool that the process is alive now. */
void ct_pool_pulse(struct ct_pool *pool);

/* The memory stays mapped, since other threads may still write to it. */
void ct_pool_unlink(struct ct_pool *pool);
