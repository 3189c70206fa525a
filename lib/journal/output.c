#include "lib/journal/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptors.h"
#include "lib/base/file.h"
#include "lib/journal/progress.h"

static int open_high(const char *path, int flags, mode_t mode)
{
    return ct_descriptors_move_high(open(path, flags | O_WRONLY | O_CLOEXEC | O_NOFOLLOW, mode));
}

bool ct_output_create(struct ct_output *output, const char *path, mode_t mode, struct ct_error *error)
{
    struct stat status;
    *output = (struct ct_output){.fd = open_high(path, O_CREAT | O_EXCL, mode), .disk = output->disk};
    if (output->fd < 0 || fstat(output->fd, &status) != 0 || !ct_file_path(output->path, "%s", path))
        return ct_error_set(error, errno, "cannot create %s", path);
    output->device = status.st_dev;
    output->inode = status.st_ino;
    return true;
}

/* Where the drain shares the program's descriptors, the program may have closed this one, and the number may now be a
 * file of its own. */
static bool holds_file(const struct ct_output *output)
{
    struct stat status;
    return fstat(output->fd, &status) == 0 && status.st_dev == output->device && status.st_ino == output->inode;
}

static bool regain_file(struct ct_output *output)
{
    if (!holds_file(output))
        output->fd = open_high(output->path, 0, 0);
    return output->fd >= 0;
}

void ct_output_add(struct ct_output *output, struct ct_block block, const void *payload)
{
    size_t index = output->count++;
    ct_block_seal(payload, &block);
    output->blocks[index] = block;
    output->pieces[2 * index] = (struct iovec){&output->blocks[index], sizeof block};
    output->pieces[2 * index + 1] = (struct iovec){(void *)payload, block.length};
}

/* Returns the position after the last byte, or -1. */
static off_t write_pieces(struct ct_output *output, off_t position, int count)
{
    for (struct iovec *piece = output->pieces; count > 0;) {
        if (!regain_file(output))
            return -1;
        ssize_t written = TEMP_FAILURE_RETRY(pwritev(output->fd, piece, count, position));
        ct_progress_step();
        if (written < 0 && errno == EBADF && !holds_file(output))
            continue;
        if (written < 0)
            return -1;
        position += written;
        for (; count > 0 && (size_t)written >= piece->iov_len; piece++, count--)
            written -= (ssize_t)piece->iov_len;
        if (count > 0)
            *piece = (struct iovec){(char *)piece->iov_base + written, piece->iov_len - (size_t)written};
    }
    return position;
}

/* Returns the number of its pieces. */
static int take_batch(struct ct_output *output)
{
    int count = 2 * (int)output->count;
    output->count = 0;
    return count;
}

static bool leaves_room(struct ct_output *output, int count)
{
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += output->pieces[i].iov_len;
    if (output->disk == NULL || ct_disk_admit(output->disk, output->fd, bytes))
        return true;
    output->was_refused = true;
    errno = ENOSPC;
    return false;
}

bool ct_output_flush(struct ct_output *output)
{
    int count = take_batch(output);
    if (count == 0)
        return true;
    if (!regain_file(output) || !leaves_room(output, count))
        return false;
    off_t end = write_pieces(output, output->size, count);
    if (end >= 0) {
        output->size = end;
        output->block_count += (uint64_t)count / 2;
        return true;
    }
    int code = errno;
    if (holds_file(output))
        (void)!ftruncate(output->fd, output->size);
    errno = code;
    return false;
}

bool ct_output_rewrite_first(struct ct_output *output)
{
    return write_pieces(output, 0, take_batch(output)) >= 0;
}

void ct_output_push(struct ct_output *output)
{
    if (regain_file(output))
        fdatasync(output->fd);
    ct_progress_step();
}

bool ct_output_close(struct ct_output *output)
{
    bool closed = !holds_file(output) || close(output->fd) == 0;
    output->fd = -1;
    return closed;
}
