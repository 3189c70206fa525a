#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t ct_file_read(const char *path, size_t capacity, char *out)
{
    out[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -1;
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, out, capacity - 1));
    close(fd);
    if (length > 0)
        out[length] = '\0';
    return length;
}

bool ct_file_read_at(int fd, off_t position, size_t size, void *out)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, size - done, position + (off_t)done));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool ct_file_write_at(int fd, off_t position, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, size - done, position + (off_t)done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool ct_file_make_folders(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    char parent[PATH_MAX];
    if (errno != ENOENT || !ct_file_path(parent, "%s", path))
        return false;
    for (char *slash = strchr(parent + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0777); /* if this fails, the last one says why */
        *slash = '/';
    }
    return mkdir(path, mode) == 0 || errno == EEXIST;
}

bool ct_file_path(char *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}
