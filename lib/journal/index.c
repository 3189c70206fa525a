/* Opens a journal: goes through its files and its spool, and puts their blocks in order. */
#include "lib/journal/index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/format/stack_records.h"
#include "lib/journal/spool.h"

/* How far a running process may have got beyond the numbered files that were listed. */
#define MAX_NEWER_FILES 4096

struct opening {
    struct ct_journal *journal;
    uint64_t unfinished;
    uint64_t newest_file; /* of the numbered ones that were found */
    bool found;           /* the last file that was asked for */
    struct ct_error *error;
};

/* A mapping outlasts the file, and takes no descriptor. */
static bool scan_file(struct opening *opening, const char *path, bool may_be_deleted)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    opening->found = fd >= 0;
    if (fd < 0)
        return errno == ENOENT || ct_error_set(opening->error, errno, "cannot read %s", path);
    bool scanned = fstat(fd, &status) == 0 || ct_error_set(opening->error, errno, "cannot read %s", path);
    if (scanned && S_ISREG(status.st_mode)) {
        struct ct_journal_source source = {.path = strdup(path), .size = (uint64_t)status.st_size};
        void *mapping = may_be_deleted ? mmap(NULL, source.size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
        source.is_mapped = mapping != MAP_FAILED;
        source.bytes = source.is_mapped ? mapping : NULL;
        arrput(opening->journal->sources, source);
        scanned = ct_journal_scan(opening->journal, fd, &opening->unfinished, opening->error);
    }
    close(fd);
    return scanned;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_numbers(const void *a, const void *b)
{
    return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* An stb_ds array, in order. */
static uint64_t *list_numbers(const struct ct_journal_files *files)
{
    uint64_t *numbers = NULL;
    for (ptrdiff_t i = 0; i < arrlen(files->paths); i++) {
        uint64_t number = strtoull(files->paths[i] + strlen(files->stem) + 1, NULL, 10);
        if (number != 0)
            arrput(numbers, number);
    }
    if (numbers != NULL)
        qsort(numbers, arrlenu(numbers), sizeof *numbers, compare_numbers);
    return numbers;
}

static bool scan_numbered_file(struct opening *opening, const char *stem, uint64_t number, bool *is_first)
{
    struct ct_journal *journal = opening->journal;
    char path[PATH_MAX];
    journal->needs_checkpoint |= *is_first && number != 1;
    if (!ct_file_path(path, "%s.%" PRIu64 CT_JOURNAL_SUFFIX, stem, number))
        return ct_error_set(opening->error, errno, "cannot read %s", stem);
    bool scanned = scan_file(opening, path, journal->info.spool == CT_SPOOL_LIVE);
    *is_first &= !opening->found;
    if (opening->found)
        opening->newest_file = number;
    return scanned;
}

/* The files of COMMTRACE_KEEP. A running process deletes old ones and adds new ones all the while. */
static bool scan_numbered_files(struct opening *opening, const struct ct_journal_files *files)
{
    uint64_t *numbers = list_numbers(files);
    bool is_first = true;
    bool scanned = true;
    for (ptrdiff_t i = 0; i < arrlen(numbers) && scanned; i++)
        scanned = scan_numbered_file(opening, files->stem, numbers[i], &is_first);
    for (uint64_t i = 1; numbers != NULL && i <= MAX_NEWER_FILES && scanned && (is_first || opening->found); i++)
        scanned = scan_numbered_file(opening, files->stem, arrlast(numbers) + i, &is_first);
    arrfree(numbers);
    return scanned;
}

/* The spool is copied first: whatever leaves it meanwhile is then in the files. */
static bool scan_all(struct ct_journal *journal, const struct ct_journal_files *files, struct ct_error *error)
{
    struct opening opening = {.journal = journal, .error = error};
    struct ct_journal_info *info = &journal->info;
    struct ct_spool_contents spool;
    char path[PATH_MAX];
    if (!ct_file_path(path, "%s" CT_TAIL_SUFFIX, files->stem))
        return ct_error_set(error, errno, "cannot read %s", files->stem);
    if (ct_spool_salvage(files->stem, &spool)) {
        info->spool = spool.live ? CT_SPOOL_LIVE : CT_SPOOL_SALVAGED;
        arrput(journal->sources, ((struct ct_journal_source){strdup(path), spool.blocks, spool.size, false}));
        if (!ct_journal_scan(journal, -1, &opening.unfinished, error))
            return false;
    } else if (!scan_file(&opening, path, false)) {
        return false;
    } else if (opening.found) {
        info->spool = CT_SPOOL_SALVAGED;
    }
    info->damaged_bytes += opening.unfinished;

    ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, files->stem);
    if (!scan_file(&opening, path, false) || !scan_numbered_files(&opening, files))
        return false;
    /* A running process may have made its first numbered file since the folder was listed. */
    info->lacks_files = opening.newest_file < info->status.newest_file && info->spool != CT_SPOOL_LIVE;
    /* A write that the process did not finish is harmless while the spool has those bytes too. */
    if (info->spool == CT_SPOOL_ABSENT && info->loss.code == 0)
        info->damaged_bytes += opening.unfinished;
    return true;
}

static uint32_t section_of(const struct ct_block *block)
{
    return block->type == CT_BLOCK_CARRIED ? 0 : block->type == CT_BLOCK_RESUME ? 1 : 2;
}

static int compare_places(const void *left, const void *right)
{
    const struct ct_block *a = &((const struct ct_block_place *)left)->block;
    const struct ct_block *b = &((const struct ct_block_place *)right)->block;
    int order = compare(ct_word_pair(section_of(a), a->stream), ct_word_pair(section_of(b), b->stream));
    if (order == 0)
        order = compare(a->chunk, b->chunk);
    return order != 0 ? order : compare(ct_word_pair(a->length, a->offset), ct_word_pair(b->length, b->offset));
}

static int compare_samples(const void *a, const void *b)
{
    return compare(((const struct ct_clock_sample *)a)->ticks, ((const struct ct_clock_sample *)b)->ticks);
}

static void summarize(struct ct_journal *journal)
{
    if (journal->places != NULL)
        qsort(journal->places, arrlenu(journal->places), sizeof *journal->places, compare_places);
    if (journal->samples != NULL)
        qsort(journal->samples, arrlenu(journal->samples), sizeof *journal->samples, compare_samples);
    uint32_t last = CT_STREAM_DEFINITIONS;
    for (ptrdiff_t i = 0; i < arrlen(journal->places); i++) {
        if (journal->places[i].block.stream != last && journal->places[i].block.stream < CT_STREAM_SAMPLES) {
            last = journal->places[i].block.stream;
            arrput(journal->streams, last);
        }
    }
    journal->info.samples = journal->samples;
    journal->info.sample_count = arrlenu(journal->samples);
    journal->info.streams = journal->streams;
    journal->info.stream_count = arrlenu(journal->streams);
}

static void find_span(struct ct_journal *journal)
{
    struct ct_journal_info *info = &journal->info;
    info->last_ticks = ct_journal_stream_end(journal, CT_STREAM_DEFINITIONS);
    for (size_t i = 0; i < info->stream_count; i++) {
        uint64_t end = ct_journal_stream_end(journal, info->streams[i]);
        info->last_ticks = end > info->last_ticks ? end : info->last_ticks;
    }
    info->last_ticks = info->kept_ticks > info->last_ticks ? info->kept_ticks : info->last_ticks;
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
    *journal = calloc(1, sizeof **journal);
    if (*journal == NULL)
        return ct_error_set(error, ENOMEM, "cannot read %s", files->stem);
    (*journal)->stem = files->stem != NULL ? strdup(files->stem) : NULL;
    if (!scan_all(*journal, files, error)) {
        ct_journal_close(*journal);
        *journal = NULL;
        return false;
    }
    summarize(*journal);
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
    hmfree(journal->polls);
    arrfree(journal->samples);
    arrfree(journal->streams);
    free(journal->stem);
    free(journal);
}

const char *ct_journal_stem(const struct ct_journal *journal)
{
    return journal->stem != NULL ? journal->stem : "";
}

const struct ct_journal_info *ct_journal_info(const struct ct_journal *journal)
{
    return &journal->info;
}
