/* Opens a journal: goes through its files and its spool, and finds the time that they span. */
#include <errno.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/journal/index.h"
#include "lib/journal/spool.h"

/* Each try fails only if a file is deleted within it. */
#define TRIES 4

/* The spool is copied first: whatever leaves it meanwhile is then in the files. */
static bool scan_spool(struct ct_journal_opening *opening)
{
    struct ct_journal *journal = opening->journal;
    const char *stem = opening->files->stem;
    struct ct_spool_contents spool;
    char path[PATH_MAX];
    if (!ct_file_path(path, "%s" CT_TAIL_SUFFIX, stem))
        return ct_error_set(opening->error, errno, "cannot read %s", stem);
    if (ct_spool_salvage(stem, &spool)) {
        journal->info.spool = spool.live ? CT_SPOOL_LIVE : CT_SPOOL_SALVAGED;
        arrput(journal->sources,
               ((struct ct_journal_source){.path = strdup(path), .bytes = spool.blocks, .size = spool.size}));
        return ct_journal_scan(journal, -1, &opening->unfinished, opening->error);
    }
    bool scanned = ct_journal_scan_file(opening, path, (struct ct_journal_source){0});
    journal->info.spool = journal->sources != NULL ? CT_SPOOL_SALVAGED : CT_SPOOL_ABSENT;
    return scanned;
}

static bool scan_all(struct ct_journal_opening *opening)
{
    struct ct_journal *journal = opening->journal;
    struct ct_journal_info *info = &journal->info;
    char path[PATH_MAX];
    if (opening->files->start.is_for_summary)
        info->spool = CT_SPOOL_LIVE;
    else if (!scan_spool(opening))
        return false;
    info->damaged_bytes += opening->unfinished;

    size_t main_source = arrlenu(journal->sources);
    ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, opening->files->stem);
    if (!ct_journal_scan_file(opening, path, (struct ct_journal_source){0}))
        return false;
    uint64_t main_end = main_source < arrlenu(journal->sources) ? journal->sources[main_source].end : 0;
    if (!ct_journal_scan_numbered(opening))
        return false;
    /* A write that the process did not finish is harmless while the spool has those bytes too. */
    if (info->spool == CT_SPOOL_ABSENT && info->loss.code == 0)
        info->damaged_bytes += opening->unfinished;
    /* The newest events may need definitions that were written while they were scanned. */
    return info->status.newest_file == 0 || main_end == 0 ||
           ct_journal_scan_file(opening, path, (struct ct_journal_source){.begin = main_end});
}

static void find_span(struct ct_journal *journal)
{
    struct ct_journal_info *info = &journal->info;
    info->last_ticks = ct_journal_stream_end(journal, CT_STREAM_DEFINITIONS);
    for (size_t i = 0; i < info->stream_count; i++) {
        uint64_t end = ct_journal_stream_end(journal, info->streams[i]);
        info->last_ticks = end > info->last_ticks ? end : info->last_ticks;
    }
    /* In format 2, a checkpoint stands for the records before its time. */
    uint64_t last_covered = info->kept_ticks - (info->summary.length != 0);
    info->last_ticks = last_covered > info->last_ticks ? last_covered : info->last_ticks;
    if (info->sample_count != 0 && arrlast(journal->samples).ticks > info->last_ticks)
        info->last_ticks = arrlast(journal->samples).ticks;

    struct ct_journal_cursor *definitions = ct_journal_cursor_open(journal, CT_STREAM_DEFINITIONS);
    struct ct_record first;
    bool defined = ct_journal_cursor_next(definitions, &first) && first.type == CT_RECORD_NOTE;
    info->first_ticks = defined ? first.time : info->last_ticks;
    ct_journal_cursor_close(definitions);
    if (info->sample_count != 0 && info->samples[0].ticks < info->first_ticks)
        info->first_ticks = info->samples[0].ticks;
}

bool ct_journal_open(const struct ct_journal_files *files, struct ct_journal **journal, struct ct_error *error)
{
    struct ct_journal_files wanted = *files;
    for (int tries = 1;; tries++) {
        *journal = ct_memory_allocate(1, sizeof **journal);
        struct ct_journal_opening opening = {*journal, &wanted, .error = error};
        bool scanned = scan_all(&opening);
        if (scanned && (!opening.was_overtaken || tries == TRIES))
            break;
        ct_journal_close(*journal);
        *journal = NULL;
        if (!scanned)
            return false;
        /* The checkpoint may be damaged. */
        wanted.start.back = tries == TRIES - 1 ? UINT32_MAX : wanted.start.back + 1;
    }
    (*journal)->stem = files->stem != NULL ? strdup(files->stem) : NULL;
    ct_journal_sort(*journal);
    find_span(*journal);
    return true;
}

void ct_journal_close(struct ct_journal *journal)
{
    if (journal == NULL)
        return;
    for (ptrdiff_t i = 0; i < arrlen(journal->sources); i++) {
        const struct ct_journal_source *source = &journal->sources[i];
        if (source->is_mapped)
            munmap(source->bytes, source->size);
        else
            free(source->bytes);
        free(source->path);
    }
    arrfree(journal->sources);
    arrfree(journal->places);
    arrfree(journal->polls);
    arrfree(journal->samples);
    arrfree(journal->stops);
    arrfree(journal->streams);
    free(journal->stem);
    free(journal);
}
