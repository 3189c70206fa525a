/* Where the blocks of an open journal lie. Shared by the reader's files. */
#pragma once

#include "lib/journal/reader.h"

/* Where blocks come from: a file, or memory. */
struct ct_journal_source {
    char *path;
    uint8_t *bytes; /* the spool's blocks, or the mapping of a file that its process may delete; else NULL */
    uint64_t size;
    bool is_mapped;
};

struct ct_block_place {
    struct ct_block block;
    uint32_t source;
    uint64_t position; /* of the payload */
};

struct ct_polls_place {
    uint32_t chunk, offset;
    struct ct_poll_run polls;
};

/* Arrays and maps are stb_ds's. */
struct ct_journal {
    struct ct_journal_info info;
    char *stem;
    struct ct_journal_source *sources;
    struct ct_block_place *places; /* of records, by stream, then those of a checkpoint, then by chunk and offset */
    struct ct_stream_polls {
        uint32_t key; /* the stream */
        struct ct_polls_place value;
    } * polls; /* the newest run of each stream */
    struct ct_clock_sample *samples;
    bool needs_checkpoint; /* its first numbered file is gone, and no checkpoint has been found yet */
    size_t samples_seen;
    uint32_t *streams;
};

/* The time of the stream's last record, from its last chunk. In cursor.c. */
uint64_t ct_journal_stream_end(const struct ct_journal *journal, uint32_t stream);

/* Adds the blocks of the last source. Of a file's checkpoint it takes only the first that it finds whole. `unfinished`
 * gains the bytes of a last block that is not all there. In scan.c. */
bool ct_journal_scan(struct ct_journal *journal, int fd, uint64_t *unfinished, struct ct_error *error);
