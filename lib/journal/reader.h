/* Reads the journal of one process, whether it finished, died or is still running. Trusts no length and no id.
 * It holds no file open between calls. Different cursors may be used by different threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/format/checkpoint.h"
#include "lib/format/decoder.h"
#include "lib/format/format.h"

/* Where reading begins. With all zeros it begins at the oldest record that is left. */
struct ct_journal_start {
    uint64_t before_ns; /* a date: begin at the newest exact checkpoint up to then. UINT64_MAX: before the last steps */
    unsigned back;      /* or rather, so many checkpoints before that */
    bool is_for_summary; /* an inexact checkpoint will do, and records count only once they are in the files */
};

/* The files of one process. */
struct ct_journal_files {
    char *stem;   /* DIR/journal/<host>/<name>, without the endings */
    char **paths; /* an stb_ds array */
    struct ct_journal_start start;
};

/* Adds the journals under `folder`/journal to the stb_ds array `list`, sorted by name. */
bool ct_journal_list(const char *folder, struct ct_journal_files **list, struct ct_error *error);
void ct_journal_list_free(struct ct_journal_files *list);

enum ct_journal_spool {
    CT_SPOOL_ABSENT,   /* the process closed it, ran on another host, or lost it */
    CT_SPOOL_LIVE,     /* the process is running on this host; the journal is whole up to now */
    CT_SPOOL_SALVAGED, /* the process died; the journal is whole up to its death */
};

struct ct_journal_info {
    uint64_t bytes, definition_bytes;
    enum ct_journal_spool spool;
    uint64_t damaged_bytes; /* found while opening; cursors report what they find later as CT_RECORD_GAP */
    struct ct_loss loss;    /* if its code is not 0, the journal ends where its file could no longer be written */
    /* The larger numbers of those in its file and its spool. CT_STATUS_BEHIND is the spool's, if there is one. */
    struct ct_status status;
    struct ct_death death;                 /* all zeros unless the agent saw one */
    bool has_status;                       /* journals of format 1 have none */
    bool lacks_files;                      /* its newest numbered files are gone */
    const struct ct_clock_sample *samples; /* in order of time; about one a second, thinned out for long runs */
    size_t sample_count;
    uint64_t first_ticks, last_ticks; /* no sample or record lies outside them */
    /* Not 0 if reading begins at a checkpoint. Each stream then begins with the earlier records that the rest depend
     * on, and has no gap; CT_STREAM_TOTALS sums up the others (see checkpoint.h). */
    uint64_t kept_ticks;
    struct ct_summary summary; /* of that checkpoint; all zeros in format 1 */
    bool has_dropped;          /* its oldest numbered files were deleted */
    bool has_hole;             /* and some of those before a checkpoint covered them */
    bool has_skipped;          /* it could have been read from an earlier moment */
    const uint32_t *streams;   /* ascending, without CT_STREAM_DEFINITIONS */
    size_t stream_count;
};

struct ct_journal;
struct ct_journal_cursor;

/* Indexes the files, and takes in the process's spool if that is on this host: a dead process's spool is saved beside
 * the journal and removed. Fails only for a file that cannot be read or that a newer version wrote. */
bool ct_journal_open(const struct ct_journal_files *files, struct ct_journal **journal, struct ct_error *error);
void ct_journal_close(struct ct_journal *journal);
const struct ct_journal_info *ct_journal_info(const struct ct_journal *journal);
const char *ct_journal_stem(const struct ct_journal *journal);

#define CT_STREAM_TOTALS 65536

/* Reads one stream from its start. A stream belongs to one thread at a time (see CT_DEFINE_THREAD). */
struct ct_journal_cursor *ct_journal_cursor_open(const struct ct_journal *journal, uint32_t stream);
void ct_journal_cursor_close(struct ct_journal_cursor *cursor);

/* A cursor begins with a pointer to its decoder, so that most records take no call. */
bool ct_journal_cursor_next_slowly(struct ct_journal_cursor *cursor, struct ct_record *record);
CT_INLINE bool ct_journal_cursor_next(struct ct_journal_cursor *cursor, struct ct_record *record)
{
    return CT_LIKELY(ct_decoder_next_quickly(*(struct ct_decoder **)cursor, record)) ||
           ct_journal_cursor_next_slowly(cursor, record);
}

/* A parked cursor keeps only its slots in use, and about `most_bytes` of the records ahead. `current` is the record
 * that it gave last. That holds again once the cursor has been woken. */
void ct_journal_cursor_park(struct ct_journal_cursor *cursor, const struct ct_record *current, size_t most_bytes);
void ct_journal_cursor_wake(struct ct_journal_cursor *cursor, struct ct_record *current);
