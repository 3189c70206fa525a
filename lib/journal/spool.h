/* The layout of a spool: the shared memory in which a process's newest records wait, and outlive it.
 * It is a header and then chunks. Its process holds an exclusive flock on it for as long as it is mapped. */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/format/format.h"
#include "lib/format/readings.h"
#include "lib/journal/upkeep.h"

/* The journal's name follows. */
#define CT_SPOOL_FOLDER "/dev/shm"
#define CT_SPOOL_PREFIX "commtrace-spool-"

/* In a run's journal folder. Touching it asks all ranks for a sample of their kernels. */
#define CT_SAMPLE_FILE "sample"

#define CT_SPOOL_MAX_CHUNKS 32768
#define CT_SPOOL_MAX_GPUS 16

enum ct_chunk_state {
    CT_CHUNK_FREE,
    CT_CHUNK_CLAIMED, /* a thread is setting it up */
    CT_CHUNK_OPEN,
    CT_CHUNK_FULL, /* its thread has moved on */
    CT_CHUNK_SEEN, /* open, and the drain may be reading it, so its thread cannot take it back */
};

/* Storing `state` with release order hands the chunk from its thread to the drain and back. */
struct ct_chunk_header {
    _Atomic uint32_t state;
    _Atomic uint32_t used;
    uint32_t stream;
    uint32_t sequence;
    /* The run of polls that is open, if `poll_count` is not 0. They change too often to be records. */
    _Atomic uint64_t poll_count, poll_ticks, poll_end;
    /* The drain's own. */
    uint64_t written_poll_end;
    uint32_t written;
    _Atomic uint32_t further_polls; /* the thread's again: how many of the chunk's `tallies` the open run uses */
    uint32_t unused[2];
};

struct ct_chunk {
    struct ct_chunk_header header;
    union {
        uint8_t bytes[CT_CHUNK_CAPACITY];
        struct {
            uint8_t room[CT_CHUNK_ROOM];
            struct ct_chunk_tally {
                _Atomic uint64_t count, ticks;
            } tallies[CT_MAX_POLLS - 1];
        };
    };
};
_Static_assert(sizeof(struct ct_chunk) == 65536, "a whole number of pages on every system");

/* The run of polls that is open in a chunk, if `first.count` is not 0. */
CT_INLINE struct ct_poll_run ct_chunk_polls(const struct ct_chunk *chunk)
{
    struct ct_poll_run run = {0};
    run.first.count = chunk->header.poll_count;
    run.first.end = chunk->header.poll_end;
    run.first.ticks = chunk->header.poll_ticks;
    for (uint32_t i = 0, count = chunk->header.further_polls; i < count && i < CT_MAX_POLLS - 1; i++)
        run.further[i] = (struct ct_poll_tally){chunk->tallies[i].count, chunk->tallies[i].ticks};
    return run;
}

/* It takes the place of one chunk, but only its own pages are reserved. */
struct ct_spool_header {
    uint32_t magic;
    uint32_t version;
    uint32_t file_mode;
    /* The last sign of life is pulses[pulse_count % 2], which a death while the other is written leaves whole. */
    _Atomic uint32_t pulse_count;
    struct ct_clock_sample pulses[2];
    char stem[PATH_MAX]; /* of the journal's files; empty until the first one has been made */
    uint64_t job_id;
    struct ct_clock_sample first_sample;  /* from before the first record; all zeros in format 1 */
    _Atomic uint64_t blocked_ns, dropped; /* as in struct ct_status */
    _Atomic uint64_t first_blocked_at_ns; /* by CLOCK_MONOTONIC, or 0 */
    _Atomic bool is_behind;               /* see CT_STATUS_BEHIND */
    _Atomic bool is_watched;              /* a thread gives signs of life */
    _Atomic bool is_closed;               /* all of it is in the journal */
    _Atomic uint32_t gpu_count;           /* of the addresses below that are whole; the agent reads those GPUs */
    char gpus[CT_SPOOL_MAX_GPUS][CT_PCI_ADDRESS_SIZE];
    _Atomic bool takes_samples, is_asked_for_sample; /* of all kernels; the agent asks */
    struct ct_upkeep upkeep;
};

/* `out` has PATH_MAX bytes. */
bool ct_spool_path(const char *stem, char *out);

bool ct_spool_folder_is_half_free(void);

/* Whether a running process on this host is writing this journal. */
bool ct_spool_is_live(const char *stem);

/* The header of another process's spool, shared with that process. It stays valid when the spool is removed. */
struct ct_spool_view {
    int fd;
    struct ct_spool_header *header;
};

/* False if this user has no spool for the journal `name`. */
bool ct_spool_view_open(const char *name, struct ct_spool_view *view);
bool ct_spool_view_is_live(const struct ct_spool_view *view);
void ct_spool_view_close(struct ct_spool_view *view);

/* What a spool holds beyond its journal's files, as journal blocks. */
struct ct_spool_contents {
    bool live;
    uint8_t *blocks; /* the caller frees it */
    size_t size;
};

/* False if the journal has no spool on this host. If its process is dead, saves the blocks as the journal's tail file
 * and removes the spool. */
#define CT_TAIL_SUFFIX ".tail" CT_JOURNAL_SUFFIX
bool ct_spool_salvage(const char *stem, struct ct_spool_contents *contents);

/* Whether this is the first process of its job on this host, of those still there, that found the disk blocked. */
bool ct_spool_was_blocked_first(const char *name);

/* Salvages the spools of all this user's dead processes. */
void ct_spool_sweep(void);
