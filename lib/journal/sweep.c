/* Clears shared memory of the spools that dead processes have left. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/journal/spool_file.h"

/* A spool without a header is left alone this long, since its process may still be setting it up. */
#define SETUP_SECONDS 60

#define ORPHAN_SECONDS (7 * 24 * 3600L)

/* Frees the memory of all but its records. The file's date stays, since that tells the spool's age. */
static void shrink(const char *path, const struct stat *status)
{
    const off_t step = sizeof(struct ct_chunk);
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return;
    struct ct_chunk_header header;
    for (off_t at = step; at < status->st_size && ct_file_read_at(fd, at, sizeof header, &header); at += step) {
        off_t kept = ct_chunk_is_in_use(&header) ? (off_t)(sizeof header + header.used) : 0;
        if (kept < step)
            fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at + kept, step - kept);
    }
    futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim});
    close(fd);
}

static bool journal_is_gone(const struct ct_spool_header *header)
{
    char path[PATH_MAX];
    return !ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, header->stem) || (access(path, F_OK) != 0 && errno == ENOENT);
}

/* Writes through a mapping do not change a file's date, so the last sign of life may be much later. */
static time_t age_of(const struct ct_spool_header *header, const struct stat *status)
{
    time_t pulse = (time_t)(header->pulses[header->pulse_count % 2].realtime_ns / 1000000000U);
    return time(NULL) - (pulse > status->st_mtime ? pulse : status->st_mtime);
}

/* The folder may have been deleted, or renamed. Whoever reads a renamed one still finds the spool by its name, so it is
 * kept for a week, unless shared memory is running short. */
static void sweep_orphan(const char *path, const struct ct_spool_header *header, const struct stat *status)
{
    if (age_of(header, status) > (ct_spool_folder_is_half_free() ? ORPHAN_SECONDS : SETUP_SECONDS))
        unlink(path);
    else if (status->st_blocks * 512 + (off_t)sizeof(struct ct_chunk) >= status->st_size)
        shrink(path, status);
}

static void sweep_one(const char *path, int fd, const struct stat *status, void *unused)
{
    (void)unused;
    struct ct_spool_header header;
    struct ct_spool_contents contents;
    bool has_header = ct_spool_read_header(fd, &header);
    if ((!has_header && time(NULL) - status->st_mtime <= SETUP_SECONDS) || ct_spool_is_held(fd))
        return;
    if (!has_header || header.stem[0] == '\0')
        unlink(path);
    else if (ct_spool_salvage(header.stem, &contents))
        free(contents.blocks);
    else if (journal_is_gone(&header))
        sweep_orphan(path, &header, status);
}

void ct_spool_sweep(void)
{
    ct_spool_visit_all(sweep_one, NULL);
}
