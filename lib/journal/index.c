/* Opens a journal: finds the blocks in its files and its spool, and steps over damage. */
#include "lib/journal/index.h"

#include <errno.h>
#include <fcntl.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/journal/spool.h"

#define MAX_SAMPLES 1024
#define MAX_STREAMS 65536

/* A file, or the blocks from the spool. */
struct source {
    uint32_t file;
    int fd;
    const uint8_t *bytes;
    uint64_t size;
};

static bool source_read(const struct source *source, uint64_t position, size_t size, void *out)
{
    if (position > source->size || size > source->size - position)
        return false;
    if (source->bytes == NULL)
        return ct_file_read_at(source->fd, (off_t)position, size, out);
    memcpy(out, source->bytes + position, size);
    return true;
}

/* The position of the next bytes that look like the start of a block, or the size. */
static uint64_t find_magic(const struct source *source, uint64_t position)
{
    const uint32_t magic = CT_BLOCK_MAGIC;
    uint8_t window[4096];
    while (position + sizeof(struct ct_block) <= source->size) {
        size_t size = source->size - position < sizeof window ? source->size - position : sizeof window;
        if (!source_read(source, position, size, window))
            break;
        const uint8_t *found = memmem(window, size, &magic, sizeof magic);
        if (found != NULL)
            return position + (uint64_t)(found - window);
        position += size - (sizeof magic - 1);
    }
    return source->size;
}

static bool read_payload(const struct source *source, const struct ct_block_place *place, size_t size, void *out)
{
    return place->block.length == size && source_read(source, place->position, size, out) &&
           ct_block_payload_is_intact(&place->block, out);
}

/* Keeps the first and the newest sample, and thins out those between as they grow in number. */
static void add_sample(struct ct_journal *journal, struct ct_clock_sample sample)
{
    size_t stride = 1 + journal->samples_seen++ / (MAX_SAMPLES / 8);
    if (arrlen(journal->samples) > 1 && journal->samples_seen % stride != 0)
        arrlast(journal->samples) = sample;
    else
        arrput(journal->samples, sample);
}

static void add_polls(struct ct_journal *journal, const struct ct_block *block, struct ct_polls polls)
{
    const struct ct_stream_polls *known = hmgetp_null(journal->polls, block->stream);
    if (known == NULL || known->value.polls.end <= polls.end)
        hmput(journal->polls, block->stream, ((struct ct_polls_place){block->chunk, block->offset, polls}));
}

static bool add_records(struct ct_journal *journal, const struct source *source, const struct ct_block_place *place)
{
    const struct ct_block *block = &place->block;
    if (block->stream >= MAX_STREAMS || (uint64_t)block->offset + block->length > CT_CHUNK_CAPACITY)
        return false;
    /* A cursor finds damage in other streams. Here it would not, because definitions are written twice. */
    uint8_t payload[CT_CHUNK_CAPACITY];
    if (block->stream == CT_STREAM_DEFINITIONS && !read_payload(source, place, block->length, payload))
        return false;
    arrput(journal->places, *place);
    return true;
}

/* False if the block is damaged. */
static bool add_block(struct ct_journal *journal, const struct source *source, const struct ct_block_place *place)
{
    struct ct_clock_sample sample;
    struct ct_polls polls;
    struct ct_loss loss;
    switch (place->block.type) {
    case CT_BLOCK_RECORDS:
    case CT_BLOCK_LAST_RECORDS:
        return add_records(journal, source, place);
    case CT_BLOCK_POLLS:
        if (!read_payload(source, place, sizeof polls, &polls))
            return false;
        add_polls(journal, &place->block, polls);
        return true;
    case CT_BLOCK_CLOCK:
        if (!read_payload(source, place, sizeof sample, &sample))
            return false;
        add_sample(journal, sample);
        return true;
    case CT_BLOCK_LOSS:
        if (!read_payload(source, place, sizeof loss, &loss))
            return false;
        journal->info.loss = loss;
        return true;
    default:
        return true;
    }
}

/* `unfinished` gains the bytes of a last block that is not all there. */
static bool scan(struct ct_journal *journal, const struct source *source, uint64_t *unfinished, struct ct_error *error)
{
    uint64_t position = 0;
    struct ct_block block;
    while (source_read(source, position, sizeof block, &block)) {
        if (!ct_block_header_is_intact(&block)) {
            uint64_t next = find_magic(source, position + 1);
            journal->info.damaged_bytes += next - position;
            position = next;
            continue;
        }
        if (block.version > CT_JOURNAL_VERSION)
            return ct_error_set(error, 0,
                                "%s has journal format %u, which is newer than format %u of this commtrace; "
                                "read it with the release that wrote it, or a later one",
                                journal->paths[source->file], block.version, CT_JOURNAL_VERSION);
        uint64_t size = sizeof block + (uint64_t)block.length;
        if (size > source->size - position)
            break;
        if (!add_block(journal, source, &(struct ct_block_place){block, source->file, position + sizeof block}))
            journal->info.damaged_bytes += size;
        position += size;
    }
    *unfinished += source->size - position;
    journal->info.bytes += source->size;
    return true;
}

/* A file that has gone was dropped by its running process, or is a tail that never existed. */
static bool scan_file(struct ct_journal *journal, const char *path, uint64_t *unfinished, struct ct_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0)
        return errno == ENOENT || ct_error_set(error, errno, "cannot read %s", path);
    bool scanned = fstat(fd, &status) == 0 || ct_error_set(error, errno, "cannot read %s", path);
    if (scanned && S_ISREG(status.st_mode)) {
        struct source source = {.file = (uint32_t)arrlen(journal->paths), .fd = fd, .size = (uint64_t)status.st_size};
        arrput(journal->paths, strdup(path));
        scanned = scan(journal, &source, unfinished, error);
    }
    close(fd);
    return scanned;
}

/* The spool is copied first: whatever leaves it meanwhile is then in the files. */
static bool scan_all(struct ct_journal *journal, const struct ct_journal_files *files, struct ct_error *error)
{
    struct ct_spool_contents spool;
    bool has_spool = ct_spool_salvage(files->stem, &spool);
    journal->spool_blocks = spool.blocks;

    char tail[PATH_MAX];
    if (!ct_file_path(tail, "%s" CT_TAIL_SUFFIX, files->stem))
        return ct_error_set(error, errno, "cannot read %s", files->stem);
    uint64_t unfinished = 0;
    for (ptrdiff_t i = 0; i < arrlen(files->paths); i++) {
        if (strcmp(files->paths[i], tail) != 0 && !scan_file(journal, files->paths[i], &unfinished, error))
            return false;
    }

    ptrdiff_t file_count = arrlen(journal->paths);
    struct source source = {.file = CT_FILE_SPOOL, .bytes = spool.blocks, .size = spool.size};
    if (has_spool ? !scan(journal, &source, &journal->info.damaged_bytes, error)
                  : !scan_file(journal, tail, &journal->info.damaged_bytes, error))
        return false;
    if (has_spool || arrlen(journal->paths) > file_count)
        journal->info.spool = spool.live ? CT_SPOOL_LIVE : CT_SPOOL_SALVAGED;
    /* A write that the process did not finish is harmless while the spool has those bytes too. */
    else if (journal->info.loss.code == 0)
        journal->info.damaged_bytes += unfinished;
    return true;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_places(const void *left, const void *right)
{
    const struct ct_block *a = &((const struct ct_block_place *)left)->block;
    const struct ct_block *b = &((const struct ct_block_place *)right)->block;
    int order = compare(ct_word_pair(a->chunk, a->stream), ct_word_pair(b->chunk, b->stream));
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
        if (journal->places[i].block.stream != last) {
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
    for (ptrdiff_t i = 0; i < arrlen(journal->paths); i++)
        free(journal->paths[i]);
    arrfree(journal->paths);
    arrfree(journal->places);
    hmfree(journal->polls);
    arrfree(journal->samples);
    arrfree(journal->streams);
    free(journal->spool_blocks);
    free(journal);
}

const struct ct_journal_info *ct_journal_info(const struct ct_journal *journal)
{
    return &journal->info;
}
