/* Finds the blocks in one file of a journal, and steps over damage. */
#include "lib/journal/index.h"

#include <errno.h>
#include <fcntl.h>
#include <stb/stb_ds.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/format/checkpoint.h"
#include "lib/format/stack_records.h"

#define MAX_SAMPLES 1024
#define MAX_POLLING_STREAMS 4096 /* as many as the threads that are read */

/* A quiet process writes many small blocks, and a system call for each would be most of the cost of opening. */
struct read_ahead {
    uint64_t position, size;
    uint8_t bytes[8192];
};

struct source {
    struct read_ahead *ahead;
    struct ct_block_place *checkpoint; /* an stb_ds array of its blocks so far */
    int fd;
    const uint8_t *bytes;
    uint64_t size;
};

static bool read_file(const struct source *source, uint64_t position, size_t size, void *out)
{
    struct read_ahead *ahead = source->ahead;
    if (position < ahead->position || position + size > ahead->position + ahead->size) {
        uint64_t left = source->size - position;
        ahead->position = position;
        ahead->size = left < sizeof ahead->bytes ? left : sizeof ahead->bytes;
        if (size > ahead->size || !ct_file_read_at(source->fd, (off_t)position, ahead->size, ahead->bytes)) {
            ahead->size = 0;
            return ct_file_read_at(source->fd, (off_t)position, size, out);
        }
    }
    memcpy(out, ahead->bytes + (position - ahead->position), size);
    return true;
}

static bool source_read(const struct source *source, uint64_t position, size_t size, void *out)
{
    if (position > source->size || size > source->size - position)
        return false;
    if (source->bytes == NULL)
        return read_file(source, position, size, out);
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
    if (arrlen(journal->samples) > 1 && journal->samples_seen % stride != 0 &&
        sample.ticks > arrlast(journal->samples).ticks)
        arrlast(journal->samples) = sample;
    else
        arrput(journal->samples, sample);
}

static void add_polls(struct ct_journal *journal, const struct ct_block *block, struct ct_poll_run polls)
{
    size_t i = 0;
    while (i < arrlenu(journal->polls) && journal->polls[i].stream != block->stream)
        i++;
    if (i == MAX_POLLING_STREAMS)
        return;
    struct ct_polls_place *known = CT_ARRAY_AT(journal->polls, i);
    if (known->polls.first.end <= polls.first.end)
        *known = (struct ct_polls_place){block->stream, block->chunk, block->offset, polls};
}

/* Forgets the blocks that the chunk of samples in `whole` came in before. They follow all other samples of their file.
 */
static void forget_pieces(struct ct_journal *journal, const struct ct_block_place *whole)
{
    struct ct_block_place *places = journal->places;
    size_t count = arrlenu(places), kept = count;
    for (; kept > 0 && places[kept - 1].source == whole->source; kept--) {
        const struct ct_block *block = &places[kept - 1].block;
        if (block->stream == CT_STREAM_SAMPLES &&
            (block->type != CT_BLOCK_RECORDS || block->chunk != whole->block.chunk))
            break;
    }
    for (size_t i = kept; i < count; i++) {
        if (places[i].block.stream != CT_STREAM_SAMPLES)
            places[kept++] = places[i];
    }
    arrsetlen(journal->places, kept);
}

static bool add_records(struct ct_journal *journal, const struct source *source, const struct ct_block_place *place)
{
    const struct ct_block *block = &place->block;
    if (block->stream >= CT_STREAM_TOTALS || (uint64_t)block->offset + block->length > CT_CHUNK_CAPACITY)
        return false;
    /* A cursor finds damage in other streams. Here it would not, because definitions are written twice. */
    uint8_t payload[CT_CHUNK_CAPACITY];
    if (block->stream == CT_STREAM_DEFINITIONS && !read_payload(source, place, block->length, payload))
        return false;
    if (block->stream == CT_STREAM_SAMPLES && block->type == CT_BLOCK_LAST_RECORDS && block->offset == 0 &&
        read_payload(source, place, block->length, payload))
        forget_pieces(journal, place);
    journal->info.definition_bytes += block->stream == CT_STREAM_DEFINITIONS ? block->length : 0;
    arrput(journal->places, *place);
    return true;
}

static bool add_to_checkpoint(struct source *source, struct ct_block_place place)
{
    uint8_t payload[CT_CHUNK_CAPACITY];
    const struct ct_block *block = &place.block;
    bool is_carried = block->type == CT_BLOCK_CARRIED;
    if (block->stream >= CT_STREAM_TOTALS || block->length > CT_CHUNK_CAPACITY || (is_carried && block->offset != 0) ||
        !read_payload(source, &place, block->length, payload))
        return false;
    if (block->stream == CT_STREAM_DEFINITIONS)
        place.block.stream = CT_STREAM_TOTALS;
    arrput(source->checkpoint, place);
    return true;
}

/* A checkpoint counts only if the records before it are gone, or are to be skipped. */
static bool end_checkpoint(struct ct_journal *journal, const struct source *source, const struct ct_block_place *place)
{
    struct ct_checkpoint checkpoint;
    if (!read_payload(source, place, sizeof checkpoint, &checkpoint) ||
        checkpoint.block_count != arrlenu(source->checkpoint))
        return false;
    if (!journal->needs_checkpoint)
        return true;
    for (size_t i = 0; i < arrlenu(source->checkpoint); i++)
        arrput(journal->places, source->checkpoint[i]);
    journal->info.kept_ticks = checkpoint.time != 0 ? checkpoint.time : 1;
    journal->needs_checkpoint = false;
    return true;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The spool is scanned before the file, and knows better whether the process is further. */
static void add_status(struct ct_journal_info *info, struct ct_status status)
{
    uint64_t ignored = info->has_status ? CT_STATUS_BEHIND : 0;
    info->status = (struct ct_status){.blocked_ns = larger(info->status.blocked_ns, status.blocked_ns),
                                      .dropped = larger(info->status.dropped, status.dropped),
                                      .newest_file = larger(info->status.newest_file, status.newest_file),
                                      .flags = info->status.flags | (status.flags & ~ignored),
                                      .keep_bytes = larger(info->status.keep_bytes, status.keep_bytes)};
    info->has_status = true;
}

/* False if the block is damaged. */
static bool add_block(struct ct_journal *journal, struct source *source, const struct ct_block_place *place)
{
    struct ct_clock_sample sample;
    struct ct_poll_run polls = {0};
    struct ct_loss loss;
    struct ct_status status = {0};
    struct ct_death death;
    switch (place->block.type) {
    case CT_BLOCK_RECORDS:
    case CT_BLOCK_LAST_RECORDS:
        return add_records(journal, source, place);
    case CT_BLOCK_CARRIED:
    case CT_BLOCK_RESUME:
        return add_to_checkpoint(source, *place);
    case CT_BLOCK_CHECKPOINT:
        return end_checkpoint(journal, source, place);
    case CT_BLOCK_POLLS:
        if (place->block.length < sizeof polls.first || place->block.length > sizeof polls ||
            !read_payload(source, place, place->block.length, &polls))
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
    case CT_BLOCK_STATUS:
        if (place->block.length > sizeof status || !read_payload(source, place, place->block.length, &status))
            return false;
        add_status(&journal->info, status);
        return true;
    case CT_BLOCK_DEATH:
        if (!read_payload(source, place, sizeof death, &death))
            return false;
        journal->info.death = death;
        return true;
    default:
        return true;
    }
}

static bool scan(struct ct_journal *journal, struct source *source, uint64_t *unfinished, struct ct_error *error)
{
    uint32_t index = (uint32_t)arrlen(journal->sources) - 1;
    uint64_t position = arrlast(journal->sources).begin;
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
                                arrlast(journal->sources).path, block.version, CT_JOURNAL_VERSION);
        uint64_t size = sizeof block + (uint64_t)block.length;
        if (size > source->size - position)
            break;
        if (!add_block(journal, source, &(struct ct_block_place){block, index, position + sizeof block}))
            journal->info.damaged_bytes += size;
        position += size;
    }
    *unfinished += source->size - position;
    journal->info.bytes += source->size - arrlast(journal->sources).begin;
    arrlast(journal->sources).end = position;
    return true;
}

bool ct_journal_scan(struct ct_journal *journal, int fd, uint64_t *unfinished, struct ct_error *error)
{
    struct read_ahead ahead;
    ahead.position = ahead.size = 0;
    struct source source = {
        .ahead = &ahead, .fd = fd, .bytes = arrlast(journal->sources).bytes, .size = arrlast(journal->sources).size};
    bool scanned = scan(journal, &source, unfinished, error);
    arrfree(source.checkpoint);
    return scanned;
}

/* A mapping outlasts the file, and takes no descriptor. */
bool ct_journal_scan_file(struct ct_journal_opening *opening, const char *path, struct ct_journal_source source)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0)
        return errno == ENOENT || ct_error_set(opening->error, errno, "cannot read %s", path);
    bool scanned = fstat(fd, &status) == 0 || ct_error_set(opening->error, errno, "cannot read %s", path);
    if (scanned && S_ISREG(status.st_mode)) {
        source.path = strdup(path);
        source.size = (uint64_t)status.st_size;
        source.begin = source.begin < source.size ? source.begin : source.size;
        void *mapping = source.is_mapped ? mmap(NULL, source.size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
        source.is_mapped = mapping != MAP_FAILED;
        source.bytes = source.is_mapped ? mapping : NULL;
        arrput(opening->journal->sources, source);
        scanned = ct_journal_scan(opening->journal, fd, &opening->unfinished, opening->error);
    }
    close(fd);
    return scanned;
}
