/* Follows a process's records as they are drained, so that at any moment a checkpoint can stand for all of them. */
#pragma once

#include "lib/format/format.h"

struct ct_fold;

struct ct_fold_chunk {
    uint32_t stream, sequence;
    const uint8_t *bytes;
    uint32_t used;
    bool full; /* cleared unless the fold has no more need of the chunk */
};

/* NULL without memory. */
struct ct_fold *ct_fold_create(void);

/* Reads on in all chunks in use, which come by stream and sequence, up to a time before they were looked at. Whatever
 * led to a record before that time is then in the chunks too, whichever thread did it. */
void ct_fold_read(struct ct_fold *fold, struct ct_fold_chunk *chunks, size_t count, uint64_t horizon);

/* The payload holds only during the call. */
typedef void ct_block_sink(void *context, struct ct_block block, const void *payload);
void ct_fold_write_checkpoint(struct ct_fold *fold, ct_block_sink *sink, void *context);
