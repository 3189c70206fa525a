/* Makes of a whole journal what the agent would have left, had it followed the journal up to a chosen record:
 *
 *   cut SHARE STEM FILE...
 *
 * FILE... hold the journal. SHARE, from 0 to 1, is how many of its records the last of a few checkpoints stands for.
 * The events go to STEM.2.ctj, after an empty STEM.1.ctj. Without that one, a reader has to start at the checkpoint. */
#include <err.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/file.h"
#include "lib/journal/reader.h"
#include "lib/summary/summary.h"

static FILE *create(const char *stem, const char *suffix)
{
    char path[PATH_MAX];
    FILE *file = ct_file_path(path, "%s%s", stem, suffix) ? fopen(path, "wb") : NULL;
    if (file == NULL)
        err(1, "%s%s", stem, suffix);
    return file;
}

static void write_block(struct ct_block block, const void *payload, FILE *file)
{
    ct_block_seal(payload, &block);
    fwrite(&block, sizeof block, 1, file);
    fwrite(payload, 1, block.length, file);
}

static void sort_blocks(const char *path, FILE *main_file, FILE *events)
{
    static uint8_t payload[CT_CHUNK_CAPACITY];
    FILE *file = fopen(path, "rb");
    if (file == NULL)
        err(1, "%s", path);
    for (struct ct_block block; fread(&block, sizeof block, 1, file) == 1;) {
        if (block.length > sizeof payload || fread(payload, 1, block.length, file) != block.length)
            errx(1, "%s is cut short", path);
        write_block(block, payload, block.stream == CT_STREAM_DEFINITIONS ? main_file : events);
    }
    fclose(file);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* An stb_ds array, in order. */
static uint64_t *times_of_records(char *stem)
{
    char path[PATH_MAX];
    struct ct_journal_files files = {.stem = stem};
    struct ct_journal *journal;
    struct ct_error error;
    uint64_t *times = NULL;
    ct_file_path(path, "%s.1" CT_JOURNAL_SUFFIX, stem);
    arrput(files.paths, path);
    if (!ct_journal_open(&files, &journal, &error))
        errx(1, "%s", error.message);
    arrput(times, ct_journal_info(journal)->first_ticks);
    for (size_t i = 0; i < ct_journal_info(journal)->stream_count; i++) {
        struct ct_journal_cursor *cursor = ct_journal_cursor_open(journal, ct_journal_info(journal)->streams[i]);
        for (struct ct_record record; ct_journal_cursor_next(cursor, &record);)
            arrput(times, record.time);
        ct_journal_cursor_close(cursor);
    }
    qsort(times, arrlenu(times), sizeof *times, compare_times);
    ct_journal_close(journal);
    arrfree(files.paths);
    return times;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: cut SHARE STEM FILE...");
    char *stem = argv[2];
    FILE *main_file = create(stem, CT_JOURNAL_SUFFIX), *events = create(stem, ".2" CT_JOURNAL_SUFFIX);
    for (int i = 3; i < argc; i++)
        sort_blocks(argv[i], main_file, events);
    write_block((struct ct_block){.type = CT_BLOCK_STATUS, .length = sizeof(struct ct_status)},
                &(struct ct_status){.newest_file = 2}, main_file);
    if (fclose(main_file) != 0 || fclose(events) != 0 || fclose(create(stem, ".1" CT_JOURNAL_SUFFIX)) != 0)
        err(1, "%s", stem);

    static const double steps[] = {0.4, 0.8, 0.97, 1};
    uint64_t *times = times_of_records(stem);
    for (size_t i = 0; i < CT_LENGTH(steps); i++) {
        uint64_t until = times[(size_t)(steps[i] * strtod(argv[1], NULL) * (double)(arrlenu(times) - 1))] + 1;
        struct ct_summary_progress progress;
        if (!ct_summary_add(&(struct ct_summary_order){stem, 0600, until, .most_bytes = 1 << 30}, &progress) ||
            !progress.is_complete)
            errx(1, "no checkpoint for %s", stem);
    }
    arrfree(times);
    return 0;
}
