#include "lib/journal/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"

/* A program that has closed a standard stream expects its next file to take that number. */
static int open_above_streams(const char *path, int flags, mode_t mode)
{
    int fd = open(path, flags | O_WRONLY | O_CLOEXEC | O_NOFOLLOW, mode);
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return higher;
}

bool ct_output_create(struct ct_output *output, const char *path, mode_t mode, struct ct_error *error)
{
    struct stat status;
    *output = (struct ct_output){.fd = open_above_streams(path, O_CREAT | O_EXCL, mode)};
    if (output->fd < 0 || fstat(output->fd, &status) != 0 || !ct_file_path(output->path, "%s", path))
        return ct_error_set(error, errno, "cannot create %s", path);
    output->device = status.st_dev;
    output->inode = status.st_ino;
    return true;
}

/* The program may have closed every descriptor, and this number may now be a file of its own. */
static bool holds_file(const struct ct_output *output)
{
    struct stat status;
    return fstat(output->fd, &status) == 0 && status.st_dev == output->device && status.st_ino == output->inode;
}

static bool regain_file(struct ct_output *output)
{
    if (!holds_file(output))
        output->fd = open_above_streams(output->path, 0, 0);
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

/* Returns the new end of the file, or -1. */
static off_t write_pieces(int fd, off_t position, struct iovec *piece, int count)
{
    while (count > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(pwritev(fd, piece, count, position));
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

bool ct_output_flush(struct ct_output *output)
{
    int count = 2 * (int)output->count;
    output->count = 0;
    if (count == 0)
        return true;
    if (!regain_file(output))
        return false;
    off_t end = write_pieces(output->fd, output->size, output->pieces, count);
    if (end >= 0) {
        output->size = end;
        return true;
    }
    int code = errno;
    if (ftruncate(output->fd, output->size) == 0)
        errno = code;
    return false;
}

bool ct_output_rewrite_first(struct ct_output *output, struct ct_block block, const void *payload)
{
    ct_block_seal(payload, &block);
    struct iovec pieces[] = {{&block, sizeof block}, {(void *)payload, block.length}};
    return regain_file(output) && write_pieces(output->fd, 0, pieces, 2) >= 0;
}

bool ct_output_close(struct ct_output *output)
{
    bool closed = !holds_file(output) || close(output->fd) == 0;
    output->fd = -1;
    return closed;
}
