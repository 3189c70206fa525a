/* Moves records from the spool to the journal file. Only one thread may use it at a time. */
#pragma once

#include "lib/format/decoder.h"
#include "lib/journal/output.h"
#include "lib/journal/pool.h"
#include "lib/journal/segments.h"
#include "lib/journal/writer.h"

/* A chunk as it was at one moment. */
struct ct_drain_item {
    struct ct_chunk *chunk;
    uint32_t used;
    bool full;
    struct ct_poll_run polls; /* if it has changed since it was last written; else zeros */
};

struct ct_drain {
    struct ct_pool *pool;
    struct ct_output output;
    struct ct_output *events; /* the same, or that of `segments` once there is a numbered file */
    struct ct_segments segments;
    bool has_own_limit;      /* the user gave none */
    uint64_t event_bytes;    /* written so far, each counted once */
    uint64_t repeated_bytes; /* of the chunks that were open when the newest file began */
    uint64_t repeated_at;    /* how many blocks that file had when they were last repeated */
    struct ct_loss loss;     /* after the first failure nothing more is appended, so the journal has no holes */
    struct ct_status status; /* as the file has it */
    struct ct_disk disk;
    struct ct_decoder decoder;
    struct ct_drain_item items[CT_SPOOL_MAX_CHUNKS];
};

/* `drain` must be all zeros. */
bool ct_drain_open(struct ct_drain *drain, struct ct_pool *pool, const struct ct_writer_config *config,
                   const char *stem, struct ct_error *error);

/* Writes and frees the full chunks. With `everything`, also what the open ones hold so far, and a clock sample. */
void ct_drain_pass(struct ct_drain *drain, bool everything);

void ct_drain_close(struct ct_drain *drain);

/* Whether the journal has ended early, and why. */
bool ct_drain_has_failed(const struct ct_drain *drain, struct ct_error *error);

/* Closes the files for now. The next pass opens them again. */
void ct_drain_release_descriptors(struct ct_drain *drain);

/* The calls and notes below `used` that have not been written. `decoder` is only room to work in. */
uint64_t ct_drain_count_unwritten(struct ct_decoder *decoder, const struct ct_chunk *chunk, uint32_t used);
