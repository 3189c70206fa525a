/* Finds the numbered files of a journal, and the checkpoint from which they are read. While the process runs, old files
 * are deleted and new ones are added all the time. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/journal/checkpoints.h"
#include "lib/journal/index.h"
#include "lib/journal/upkeep.h"

/* How far a running process may have got beyond the numbered files that were found. */
#define MAX_NEWER_FILES 4096

#define LONG_GAP 8 /* between two checkpoints, in multiples of the last steps */

static bool exists(const char *stem, uint64_t number)
{
    char path[PATH_MAX];
    return ct_numbered_path(stem, number, path) && access(path, F_OK) == 0;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* An stb_ds array, in order. The listing of the folder may be out of date by now, or there may be none. */
static uint64_t *find_numbers(const struct ct_journal_files *files, uint64_t newest)
{
    uint64_t *numbers = NULL;
    for (ptrdiff_t i = 0; i < arrlen(files->paths); i++) {
        uint64_t number = strtoull(files->paths[i] + strlen(files->stem) + 1, NULL, 10);
        if (number != 0 && exists(files->stem, number))
            arrput(numbers, number);
    }
    for (bool is_unlisted = numbers == NULL; is_unlisted && newest != 0 && exists(files->stem, newest); newest--)
        arrput(numbers, newest);
    ct_array_sort(numbers, sizeof *numbers, compare_numbers);
    for (int i = 0; numbers != NULL && i < MAX_NEWER_FILES && exists(files->stem, arrlast(numbers) + 1); i++) {
        uint64_t next = arrlast(numbers) + 1;
        arrput(numbers, next);
    }
    return numbers;
}

/* The index of the checkpoint that stands for the deleted files and as little else as can be, or -1. */
static ptrdiff_t find_base(const struct ct_listed_checkpoint *list, uint64_t oldest)
{
    ptrdiff_t base = oldest > 1 ? arrlen(list) - 1 : -1;
    while (base > 0 && list[base - 1].summary.start.file >= oldest)
        base--;
    return base;
}

/* Goes back until the last steps come after the checkpoint. One that follows a long gap has left them itself. */
static ptrdiff_t find_before_last_steps(const struct ct_listed_checkpoint *list, ptrdiff_t newest)
{
    uint64_t end = list[newest].summary.covered_bytes, bytes = ct_checkpoints_last_steps_bytes(&list[newest].summary);
    ptrdiff_t index = newest;
    while (index > 0 && end - list[index].summary.covered_bytes < bytes &&
           end - list[index - 1].summary.covered_bytes < LONG_GAP * bytes)
        index--;
    return index;
}

static ptrdiff_t find_wanted(const struct ct_listed_checkpoint *list, struct ct_journal_start start)
{
    ptrdiff_t index = arrlen(list) - 1;
    while (index >= 0 && (list[index].summary.realtime_ns > start.before_ns ||
                          (list[index].summary.is_inexact && !start.is_for_summary)))
        index--;
    if (index > 0 && start.before_ns == UINT64_MAX && !start.is_for_summary)
        index = find_before_last_steps(list, index);
    return index - (ptrdiff_t)start.back;
}

/* The checkpoint is copied, since the agent may put another file in the place of this one. */
static bool scan_checkpoint(struct ct_journal_opening *opening, int fd, const struct ct_listed_checkpoint *checkpoint)
{
    struct ct_journal *journal = opening->journal;
    struct ct_journal_source source = {.path = strdup(opening->files->stem),
                                       .bytes = ct_memory_allocate(checkpoint->size, 1),
                                       .size = checkpoint->size};
    ct_file_read_at(fd, (off_t)checkpoint->offset, source.size, source.bytes);
    arrput(journal->sources, source);
    journal->needs_checkpoint = true;
    if (!ct_journal_scan(journal, -1, &opening->unfinished, opening->error))
        return false;
    if (!journal->needs_checkpoint)
        journal->info.summary = checkpoint->summary;
    opening->was_overtaken |= journal->needs_checkpoint && journal->info.has_skipped;
    return true;
}

static bool scan_summary(struct ct_journal_opening *opening, uint64_t oldest)
{
    struct ct_journal_start start = opening->files->start;
    char path[PATH_MAX];
    bool is_wanted = oldest > 1 || start.before_ns != 0;
    int fd = is_wanted && ct_file_path(path, "%s" CT_SUMMARY_SUFFIX, opening->files->stem)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return true;
    struct ct_listed_checkpoint *list = ct_checkpoints_list(fd);
    ptrdiff_t base = find_base(list, oldest), wanted = find_wanted(list, start);
    ptrdiff_t chosen = wanted > base ? wanted : base;
    opening->journal->info.has_skipped = wanted > base;
    bool scanned = chosen < 0 || scan_checkpoint(opening, fd, &list[chosen]);
    arrfree(list);
    close(fd);
    return scanned;
}

/* The agent deletes files for a moment after a death too. A mapping is safe from that only on the agent's own host. */
static bool may_be_deleted(const struct ct_journal_opening *opening)
{
    const struct ct_journal_info *info = &opening->journal->info;
    if (!(info->status.flags & CT_STATUS_LIMITED) || info->spool == CT_SPOOL_ABSENT)
        return false;
    char host[HOST_NAME_MAX + 1] = "";
    char folder[PATH_MAX];
    gethostname(host, sizeof host - 1);
    return info->spool == CT_SPOOL_LIVE ||
           (ct_file_path(folder, "/journal/%s/", host) && strstr(opening->files->stem, folder));
}

static bool scan_files(struct ct_journal_opening *opening, const uint64_t *numbers)
{
    struct ct_journal *journal = opening->journal;
    struct ct_file_position start = journal->info.summary.start;
    bool is_mapped = may_be_deleted(opening) && !opening->files->start.is_for_summary;
    for (size_t i = 0; i < arrlenu(numbers); i++) {
        char path[PATH_MAX];
        size_t count = arrlenu(journal->sources);
        struct ct_journal_source source = {
            .is_mapped = is_mapped, .number = numbers[i], .begin = numbers[i] == start.file ? start.offset : 0};
        if (numbers[i] < start.file || !ct_numbered_path(opening->files->stem, numbers[i], path))
            continue;
        if (!ct_journal_scan_file(opening, path, source))
            return false;
        opening->was_overtaken |= arrlenu(journal->sources) == count;
    }
    return true;
}

bool ct_journal_scan_numbered(struct ct_journal_opening *opening)
{
    struct ct_journal *journal = opening->journal;
    struct ct_journal_info *info = &journal->info;
    uint64_t *numbers = find_numbers(opening->files, info->status.newest_file);
    uint64_t oldest = numbers != NULL ? numbers[0] : 0;
    info->has_dropped = journal->needs_checkpoint = oldest > 1;
    bool lacks_files = (numbers != NULL ? arrlast(numbers) : 0) < info->status.newest_file;
    bool scanned = scan_summary(opening, oldest) && scan_files(opening, numbers);
    info->has_hole = info->has_dropped &&
                     (journal->needs_checkpoint || (info->summary.length != 0 && info->summary.start.file < oldest));
    /* The files of a running process that were known a moment ago may all be gone. */
    opening->was_overtaken |= lacks_files && info->spool == CT_SPOOL_LIVE;
    info->lacks_files = lacks_files && info->spool != CT_SPOOL_LIVE;
    arrfree(numbers);
    return scanned;
}
