/* Saves what a spool holds beyond its journal. It copies with pread, so a spool that shrinks raises no signal. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/journal/spool_file.h"

static bool add_block(struct ct_block block, const void *payload, struct ct_spool_contents *contents)
{
    uint8_t *blocks = realloc(contents->blocks, contents->size + sizeof block + block.length);
    if (blocks == NULL)
        return false;
    ct_block_seal(payload, &block);
    memcpy(mempcpy(blocks + contents->size, &block, sizeof block), payload, block.length);
    contents->blocks = blocks;
    contents->size += sizeof block + block.length;
    return true;
}

/* A running process may hand the chunk on during the copy. It has then written it out, so the copy is not needed. */
static bool copy_chunk(int fd, off_t position, bool definitions, struct ct_chunk *copy)
{
    const struct ct_chunk_header *before = &copy->header;
    struct ct_chunk_header after;
    return ct_file_read_at(fd, position, sizeof *before, &copy->header) && ct_chunk_is_in_use(before) &&
           (before->stream == CT_STREAM_DEFINITIONS) == definitions &&
           ct_file_read_at(fd, position + (off_t)sizeof *before, before->used, copy->bytes) &&
           (before->further_polls == 0 || ct_file_read_at(fd, position + (off_t)offsetof(struct ct_chunk, tallies),
                                                          sizeof copy->tallies, copy->tallies)) &&
           ct_file_read_at(fd, position, sizeof after, &after) && ct_chunk_is_in_use(&after) &&
           after.stream == before->stream && after.sequence == before->sequence;
}

static bool add_chunk(const struct ct_chunk *chunk, struct ct_spool_contents *contents)
{
    const struct ct_chunk_header *header = &chunk->header;
    struct ct_block block = {.type = header->state == CT_CHUNK_FULL ? CT_BLOCK_LAST_RECORDS : CT_BLOCK_RECORDS,
                             .stream = header->stream,
                             .chunk = header->sequence,
                             .length = header->used};
    if (!add_block(block, chunk->bytes, contents))
        return false;
    struct ct_poll_run polls = ct_chunk_polls(chunk);
    block.type = CT_BLOCK_POLLS;
    block.offset = header->used;
    block.length = ct_poll_run_length(&polls);
    return polls.first.count == 0 || add_block(block, &polls, contents);
}

/* A process that no thread watches gives no signs of life, so its lock has to stand for one. */
static bool add_samples(const struct ct_spool_header *header, struct ct_spool_contents *contents)
{
    struct ct_block block = {.type = CT_BLOCK_CLOCK, .length = sizeof header->pulses[0]};
    /* A file that was blocked from the start lacks it, and one sample alone gives no rate. */
    if (header->first_sample.ticks != 0 && !add_block(block, &header->first_sample, contents))
        return false;
    if (header->pulse_count != 0)
        return add_block(block, &header->pulses[header->pulse_count % 2], contents);
    ct_clock_init();
    struct ct_clock_sample now = ct_clock_sample();
    return !contents->live || add_block(block, &now, contents);
}

/* The header is read again, so that it counts whatever was dropped before the chunks were copied. */
static bool add_status(int fd, struct ct_spool_contents *contents)
{
    struct ct_spool_header header;
    if (!ct_spool_read_header(fd, &header))
        return false;
    struct ct_status status = {
        .blocked_ns = header.blocked_ns, .dropped = header.dropped, .flags = header.is_behind ? CT_STATUS_BEHIND : 0};
    return add_block((struct ct_block){.type = CT_BLOCK_STATUS, .length = sizeof status}, &status, contents);
}

static bool read_chunks(int fd, off_t size, struct ct_spool_contents *contents)
{
    const off_t step = sizeof(struct ct_chunk);
    struct ct_chunk *copy = malloc(sizeof *copy);
    bool whole = copy != NULL;
    /* Definitions go last, so that they cover every record copied from a running process. */
    for (int definitions = 0; definitions <= 1; definitions++) {
        for (off_t i = 1; whole && i <= CT_SPOOL_MAX_CHUNKS && (i + 1) * step <= size; i++)
            whole = !copy_chunk(fd, i * step, definitions, copy) || add_chunk(copy, contents);
    }
    free(copy);
    return whole;
}

/* Several processes may do this at once. They write the same bytes, and the last rename wins. */
static bool save_tail(const char *stem, mode_t mode, const struct ct_spool_contents *contents)
{
    char path[PATH_MAX];
    char temporary[PATH_MAX];
    if (!ct_file_path(path, "%s" CT_TAIL_SUFFIX, stem) || !ct_file_path(temporary, "%s.%d", path, gettid()))
        return false;
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0666);
    if (fd < 0)
        return false;
    bool written = ct_file_write_at(fd, 0, contents->blocks, contents->size);
    if (close(fd) == 0 && written && rename(temporary, path) == 0)
        return true;
    unlink(temporary);
    return false;
}

/* The folder that is being read may be a copy, and the original needs the tail too. Only the spool's owner may be led
 * to write at a path that the spool names. */
static void save_for_original(const struct stat *copy, const struct ct_spool_header *header,
                              const struct ct_spool_contents *contents)
{
    char path[PATH_MAX];
    struct stat original;
    if (copy->st_uid == geteuid() && ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, header->stem) &&
        stat(path, &original) == 0 && (original.st_dev != copy->st_dev || original.st_ino != copy->st_ino))
        save_tail(header->stem, header->file_mode, contents);
}

bool ct_spool_salvage(const char *stem, struct ct_spool_contents *contents)
{
    *contents = (struct ct_spool_contents){0};
    char path[PATH_MAX];
    struct stat journal;
    struct stat status;
    if (!ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, stem) || stat(path, &journal) != 0 || !ct_spool_path(stem, path))
        return false;
    int fd = ct_spool_open(path, geteuid(), &status);
    if (fd < 0)
        fd = ct_spool_open(path, journal.st_uid, &status);
    if (fd < 0)
        return false;

    struct ct_spool_header header;
    bool readable = ct_spool_read_header(fd, &header) && header.version <= CT_JOURNAL_VERSION;
    if (readable) {
        contents->live = ct_spool_is_held(fd);
        /* The process may have closed its journal and gone since the spool was opened. */
        readable = contents->live || (fstat(fd, &status) == 0 && status.st_nlink != 0);
    }
    if (readable && add_samples(&header, contents) && read_chunks(fd, status.st_size, contents) &&
        add_status(fd, contents) && !contents->live && save_tail(stem, header.file_mode, contents)) {
        save_for_original(&journal, &header, contents);
        unlink(path);
    }
    close(fd);
    return readable;
}
