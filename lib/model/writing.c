/* Warns of what went wrong while a journal was written: a disk that was blocked or full, and ends that are missing. */
#include <stdio.h>
#include <string.h>

#include "lib/model/state.h"

struct account {
    struct ct_trace *trace;
    struct ct_recording *recording;
};

static void warn(const struct account *account, const char *message, bool is_announced)
{
    ct_trace_add_warning(account->trace, account->recording, (struct ct_warning_count){message, 0, 0, is_announced});
}

/* After such a loss, the numbers of collectives and the pairing of messages cannot be trusted. */
static void warn_of_loss(const struct account *account, const char *message, uint64_t records)
{
    account->recording->incomplete = CT_ALL_LIBRARIES;
    ct_trace_add_warning(account->trace, account->recording,
                         (struct ct_warning_count){message, records, records, false});
}

static void warn_of_early_end(const struct account *account, const struct ct_journal_info *journal)
{
    char message[256];
    const char *cause = journal->loss.code != 0 ? strerror((int)journal->loss.code) : "reason unknown";
    if (journal->status.flags & CT_STATUS_LEFT_ROOM)
        cause = "No space left on the disk but what the program may need";
    snprintf(message, sizeof(message), "The journal could not be written (%s), so it ends early%s.", cause,
             journal->loss.records != 0 ? " and {} records are lost" : "");
    warn_of_loss(account, message, journal->loss.records);
}

void ct_recording_warn_of_writing(struct ct_trace *trace, struct ct_recording *recording, enum ct_process_state state)
{
    const struct account *account = &(struct account){trace, recording};
    const struct ct_journal_info *journal = ct_journal_info(recording->journal);
    const struct ct_status *status = &journal->status;
    if (journal->loss.code != 0 || journal->loss.records != 0)
        warn_of_early_end(account, journal);
    if (status->blocked_ns != 0)
        warn(account,
             "The file system of the journal was blocked for a second or more. Any time that a thread waited "
             "for it is shown as a stall of commtrace, and is not the program's.",
             true);
    if (status->dropped != 0)
        warn_of_loss(account, "{} records were dropped while the file system of the journal was blocked.",
                     status->dropped);
    if (journal->lacks_files)
        warn_of_loss(account, "Numbered files of the journal are gone, so events and totals are missing.", 0);

    bool is_behind = status->flags & CT_STATUS_BEHIND;
    bool has_stopped = state == CT_PROCESS_SILENT || state == CT_PROCESS_DEAD;
    if (is_behind && journal->spool != CT_SPOOL_ABSENT)
        warn_of_loss(account,
                     "The file system of the journal is blocked, so the process may be further than it seems, "
                     "or be waiting for commtrace.",
                     0);
    else if (is_behind && state != CT_PROCESS_EXITED)
        warn_of_loss(account,
                     "The end of the journal may be missing: a process with one thread and only NVTX keeps its "
                     "newest records in the shared memory of its host. Read the trace there.",
                     0);
    else if (has_stopped && journal->spool == CT_SPOOL_ABSENT && journal->has_status && journal->loss.code == 0)
        warn(account,
             "The end of the journal may be missing: the process did not close it, and the shared memory with "
             "its last records is on another host, or gone.",
             false);
}
