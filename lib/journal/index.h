/* Where the blocks of an open journal lie. Shared by the reader's files. */
#pragma once

#include "lib/journal/reader.h"

/* Where blocks come from: a file, or memory. */
struct ct_journal_source {
    char *path;
    uint8_t *bytes; /* the spool's blocks, or the mapping of a file that its process may delete; else NULL */
    uint64_t size;
    bool is_mapped;
    uint64_t number;     /* of a numbered file */
    uint64_t begin, end; /* of the whole blocks that were scanned */
};

struct ct_block_place {
    struct ct_block block;
    uint32_t source;
    uint64_t position; /* of the payload */
};

struct ct_polls_place {
    uint32_t stream, chunk, offset;
    struct ct_poll_run polls;
};

/* A place in a stream, between two records. */
struct ct_stream_position {
    uint32_t stream, chunk, offset;
};

/* About how many bytes of its stream lie before a place in a chunk. */
static inline uint64_t ct_stream_bytes(uint32_t chunk, uint32_t offset)
{
    return (uint64_t)chunk * CT_CHUNK_CAPACITY + offset;
}

/* Arrays are stb_ds's. */
struct ct_journal {
    struct ct_journal_info info;
    char *stem;
    struct ct_journal_source *sources;
    struct ct_block_place *places; /* of records, by stream, then those of a checkpoint, then by chunk and offset */
    struct ct_polls_place *polls;  /* the newest run of each stream */
    struct ct_clock_sample *samples;
    bool needs_checkpoint; /* its first numbered file is gone, and no checkpoint has been found yet */
    size_t samples_seen;
    struct ct_stream_position *stops; /* where cursors end, once the journal has been cut; by stream */
    uint32_t *streams;
};

/* The time of the stream's last record, from its last chunk. In cursor.c. */
uint64_t ct_journal_stream_end(const struct ct_journal *journal, uint32_t stream);

/* Where the stream's records from `until` on begin. In cursor.c. */
struct ct_stream_position ct_journal_stream_at(const struct ct_journal *journal, uint32_t stream, uint64_t until);

/* The time at which the stream has gone on for about so many bytes, or UINT64_MAX if it is shorter. In cursor.c. */
uint64_t ct_journal_stream_after(const struct ct_journal *journal, uint32_t stream, uint64_t bytes);

/* Puts the blocks in order. In index.c. */
void ct_journal_sort(struct ct_journal *journal);

/* Adds the blocks of the last source from its `begin` on. Of a file's checkpoint it takes only the first that it finds
 * whole. `unfinished` gains the bytes of a last block that is not all there. In scan.c. */
bool ct_journal_scan(struct ct_journal *journal, int fd, uint64_t *unfinished, struct ct_error *error);

/* What is known while the files of a journal are scanned. */
struct ct_journal_opening {
    struct ct_journal *journal;
    const struct ct_journal_files *files;
    uint64_t unfinished;
    bool was_overtaken; /* a file went away meanwhile, or the chosen checkpoint is of no use */
    struct ct_error *error;
};

/* Adds a file's blocks, from `source.begin` on. A file that does not exist adds no source. In scan.c. */
bool ct_journal_scan_file(struct ct_journal_opening *opening, const char *path, struct ct_journal_source source);

/* Adds the checkpoint to start from, if any, and the numbered files. In numbered.c. */
bool ct_journal_scan_numbered(struct ct_journal_opening *opening);
