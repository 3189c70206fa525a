/* Writes the journal of this process: hands out chunks of the spool, and drains them on a thread of its own. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/format/encoder.h"
#include "lib/journal/spool.h"

enum ct_writer_trouble {
    CT_TROUBLE_NO_SPOOL, /* records wait in private memory, where a crash loses them */
    CT_TROUBLE_OUTPUT,   /* records are being dropped */
};

struct ct_writer_config {
    const char *stem; /* the journal's path without its ending. Its last part must be unique on the host */
    mode_t file_mode;
    size_t spool_bytes;
    uint64_t keep_bytes; /* of the newest events; CT_SIZE_ALL keeps all */
    /* Called at most once for each kind, on any thread. It must not record. */
    void (*complain)(enum ct_writer_trouble trouble, const struct ct_error *error);
    /* Called on the drain thread when all the program's threads have ended; may be NULL. The writer then closes. */
    void (*before_last_thread_ends)(void);
};

/* One sequence of records. Only one thread may use it at a time. */
struct ct_stream {
    uint32_t id;
    uint32_t sequence;      /* of its next chunk */
    struct ct_chunk *chunk; /* or NULL */
};

struct ct_writer;

bool ct_writer_open(const struct ct_writer_config *config, struct ct_writer **writer, struct ct_error *error);

/* Makes sure that this many streams can each hold a chunk, with the spool to spare. */
bool ct_writer_reserve(struct ct_writer *writer, uint32_t stream_count);

/* Hands over the stream's chunk, and begins `encoder` on a new one. If none is free it waits, and returns true. */
bool ct_writer_renew(struct ct_writer *writer, struct ct_stream *stream, struct ct_encoder *encoder);

/* Hands over the stream's chunk, if it has one. */
void ct_writer_release(struct ct_writer *writer, struct ct_stream *stream);

/* Returns once all records published so far are in the file. */
void ct_writer_sync(struct ct_writer *writer);

/* Writes what is left and removes the spool. The writer stays usable, and drops what other threads still record. */
void ct_writer_close(struct ct_writer *writer);

/* For a forked child, which has neither the drain thread nor the spool. */
void ct_writer_abandon(struct ct_writer *writer);
