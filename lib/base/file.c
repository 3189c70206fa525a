#include "lib/base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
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

void ct_file_name_after(const char *text, size_t capacity, char *name)
{
    size_t length = strnlen(text, capacity - 1);
    for (size_t i = 0; i < length; i++) {
        bool plain = isascii(text[i]) && (isalnum(text[i]) || text[i] == '-' || (text[i] == '.' && i != 0));
        name[i] = (char)(plain ? text[i] : '_');
    }
    name[length] = '\0';
}

char *ct_file_expand_home(const char *path)
{
    const char *home = getenv("HOME");
    char *expanded = NULL;
    if (home == NULL || home[0] == '\0' || path[0] != '~' || (path[1] != '\0' && path[1] != '/'))
        return NULL;
    return asprintf(&expanded, "%s%s", home, path + 1) < 0 ? NULL : expanded;
}
