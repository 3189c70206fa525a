/* Writes the journal of this process: hands out chunks of the spool, and has them drained to the file.
 *
 * While the file system makes progress, however slowly, a thread that finds no free chunk waits, and nothing is lost.
 * Once one write has lasted a second, the spool grows by up to CT_WRITER_RESERVE_MIB. When that is full too and the
 * write has lasted two seconds, records are dropped and counted. No function here waits longer for one write. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/format/encoder.h"
#include "lib/journal/spool.h"

#define CT_WRITER_RESERVE_MIB 64

enum ct_writer_trouble {
    CT_TROUBLE_NO_JOURNAL,   /* it could not be opened, and nothing is recorded */
    CT_TROUBLE_NO_SPOOL,     /* records wait in private memory, where a crash loses them */
    CT_TROUBLE_OUTPUT,       /* the journal ends here */
    CT_TROUBLE_BLOCKED,      /* the file system does not answer */
    CT_TROUBLE_UNFINISHED,   /* it still does not at the close, and the last records stay in the spool */
    CT_TROUBLE_NEVER_OPENED, /* it never did, and the records are lost */
    CT_TROUBLE_COUNT,
};

struct ct_writer_config {
    const char *name; /* of the journal: unique on the host */
    mode_t file_mode;
    size_t spool_bytes;
    uint64_t keep_bytes; /* of the newest events, or CT_SIZE_ALL or CT_SIZE_AUTO */
    bool expects_agent;
    uint64_t job_id;
    uint32_t job_size; /* 0 if unknown */
    bool stays;        /* as if ct_writer_stay were called at once */

    /* These two are called on the drain thread, perhaps after ct_writer_open has returned, and must not record. The
     * first makes the folder and returns the journal's path without its ending, whose last part is `name`; or NULL. The
     * second is called once the file exists. */
    const char *(*locate)(struct ct_error *error);
    void (*opened)(void);

    /* Called at most once for each kind, on any thread. It must not record. The first three kinds have an error. */
    void (*complain)(enum ct_writer_trouble trouble, const struct ct_error *error);
};

/* One sequence of records. Only one thread may use it at a time. */
struct ct_stream {
    uint32_t id;
    uint32_t sequence;      /* of its next chunk */
    struct ct_chunk *chunk; /* or NULL */
};

struct ct_writer;

/* Returns NULL, after a complaint, if the journal cannot be opened. Where that takes over a second, it returns a writer
 * whose records wait in memory. */
struct ct_writer *ct_writer_open(const struct ct_writer_config *config);

/* Until this is called, the writer has no thread while the program runs, and the file is
 * written only when the spool is full. */
void ct_writer_stay(struct ct_writer *writer);

/* Calls ct_writer_stay if the process has several threads anyway. */
void ct_writer_stay_among_threads(struct ct_writer *writer);

/* Tells the agent of a GPU that the process uses. */
void ct_writer_name_gpu(struct ct_writer *writer, const char *pci_address);

/* Whether the agent has asked for a sample since the last call. The first call tells it that the process takes them. */
bool ct_writer_take_sample_request(struct ct_writer *writer);

/* Makes sure that this many streams can each hold a chunk, with the spool to spare. */
bool ct_writer_reserve(struct ct_writer *writer, uint32_t stream_count);

/* Hands over the stream's chunk, and begins `encoder` on a new one. Returns true if none was free, which takes time. */
bool ct_writer_renew(struct ct_writer *writer, struct ct_stream *stream, struct ct_encoder *encoder);

/* Hands over the stream's chunk, if it has one. */
void ct_writer_release(struct ct_writer *writer, struct ct_stream *stream);

/* Begins `encoder` on a chunk that nobody reads. It touches neither the spool nor the stream's old chunk. */
void ct_writer_divert(struct ct_writer *writer, struct ct_stream *stream, struct ct_encoder *encoder);

/* Returns once all records published so far are in the file, or the file system is blocked. */
void ct_writer_sync(struct ct_writer *writer);

/* Writes what is left and removes the spool. Returns false if the file system is blocked or there is no journal. The
 * writer stays usable, and drops what other threads still record. */
bool ct_writer_close(struct ct_writer *writer);
