/* Reads spools from outside their process. It copies them with pread, so a spool that shrinks raises no signal. */
#include "lib/journal/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"

/* A spool without a header is left alone this long, since its process may still be setting it up. */
#define SETUP_SECONDS 60

bool ct_spool_path(const char *stem, char *out)
{
    return ct_file_path(out, CT_SPOOL_FOLDER "/" CT_SPOOL_PREFIX "%s", basename(stem));
}

/* Anyone can put a file in the spool folder, so only a regular file of the expected user is taken. */
static int open_spool(const char *path, uid_t owner, struct stat *status)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode) || status->st_uid != owner)) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool is_held(int fd)
{
    return flock(fd, LOCK_SH | LOCK_NB) != 0;
}

bool ct_spool_is_live(const char *stem)
{
    char path[PATH_MAX];
    struct stat status;
    int fd = ct_spool_path(stem, path) ? open_spool(path, geteuid(), &status) : -1;
    if (fd < 0)
        return false;
    bool held = is_held(fd);
    close(fd);
    return held;
}

static bool read_header(int fd, struct ct_spool_header *header)
{
    return ct_file_read_at(fd, 0, sizeof *header, header) && header->magic == CT_BLOCK_MAGIC &&
           memchr(header->stem, '\0', sizeof header->stem) != NULL;
}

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

static bool is_in_use(const struct ct_chunk_header *header)
{
    return (header->state == CT_CHUNK_OPEN || header->state == CT_CHUNK_FULL) && header->used <= CT_CHUNK_CAPACITY;
}

/* A running process may hand the chunk on during the copy. It has then written it out, so the copy is not needed. */
static bool copy_chunk(int fd, off_t position, bool definitions, struct ct_chunk *copy)
{
    const struct ct_chunk_header *before = &copy->header;
    struct ct_chunk_header after;
    return ct_file_read_at(fd, position, sizeof *before, &copy->header) && is_in_use(before) &&
           (before->stream == CT_STREAM_DEFINITIONS) == definitions &&
           ct_file_read_at(fd, position + (off_t)sizeof *before, before->used, copy->bytes) &&
           (before->further_polls == 0 || ct_file_read_at(fd, position + (off_t)offsetof(struct ct_chunk, tallies),
                                                          sizeof copy->tallies, copy->tallies)) &&
           ct_file_read_at(fd, position, sizeof after, &after) && is_in_use(&after) && after.stream == before->stream &&
           after.sequence == before->sequence;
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

static bool add_pulse(const struct ct_spool_header *header, struct ct_spool_contents *contents)
{
    struct ct_block block = {.type = CT_BLOCK_CLOCK, .length = sizeof header->pulses[0]};
    return header->pulse_count == 0 || add_block(block, &header->pulses[header->pulse_count % 2], contents);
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

bool ct_spool_salvage(const char *stem, struct ct_spool_contents *contents)
{
    *contents = (struct ct_spool_contents){0};
    char path[PATH_MAX];
    struct stat journal;
    struct stat status;
    if (!ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, stem) || stat(path, &journal) != 0 || !ct_spool_path(stem, path))
        return false;
    int fd = open_spool(path, geteuid(), &status);
    if (fd < 0)
        fd = open_spool(path, journal.st_uid, &status);
    if (fd < 0)
        return false;

    struct ct_spool_header header;
    bool readable = read_header(fd, &header) && header.version <= CT_JOURNAL_VERSION;
    if (readable) {
        contents->live = is_held(fd);
        /* The process may have closed its journal and gone since the spool was opened. */
        readable = contents->live || (fstat(fd, &status) == 0 && status.st_nlink != 0);
    }
    if (readable && add_pulse(&header, contents) && read_chunks(fd, status.st_size, contents) && !contents->live &&
        save_tail(stem, header.file_mode, contents))
        unlink(path);
    close(fd);
    return readable;
}

static void sweep_one(const char *path)
{
    struct stat status;
    int fd = open_spool(path, geteuid(), &status);
    if (fd < 0)
        return;
    struct ct_spool_header header;
    bool complete = read_header(fd, &header);
    bool old = time(NULL) - status.st_mtime > SETUP_SECONDS;
    bool dead = (complete || old) && !is_held(fd);
    close(fd);
    if (!dead)
        return;

    char journal[PATH_MAX];
    struct ct_spool_contents contents;
    if (complete && ct_spool_salvage(header.stem, &contents))
        free(contents.blocks);
    /* Its folder was deleted. Or it was moved, and whoever converts it there will be quick. */
    else if (old && (!complete || !ct_file_path(journal, "%s" CT_JOURNAL_SUFFIX, header.stem) ||
                     (access(journal, F_OK) != 0 && errno == ENOENT)))
        unlink(path);
}

void ct_spool_sweep(void)
{
    DIR *folder = opendir(CT_SPOOL_FOLDER);
    if (folder == NULL)
        return;
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        char path[PATH_MAX];
        if (strncmp(entry->d_name, CT_SPOOL_PREFIX, strlen(CT_SPOOL_PREFIX)) == 0 &&
            ct_file_path(path, CT_SPOOL_FOLDER "/%s", entry->d_name))
            sweep_one(path);
    }
    closedir(folder);
}
