#include "lib/run/registry.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/journal/spool.h"

#define PREFIX CT_SPOOL_FOLDER "/commtrace-owner-"

/* Anyone can put a file in shared memory, so only a regular file of this user is taken. */
static int open_registry(const char *owner, int flags, char *path, struct stat *status)
{
    ct_file_path(path, PREFIX "%s", owner);
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode) || status->st_uid != geteuid())) {
        close(fd);
        return -1;
    }
    return fd;
}

bool ct_registry_add(const char *owner, const char *stem)
{
    char path[PATH_MAX];
    struct stat status;
    int fd = open_registry(owner, O_WRONLY | O_CREAT | O_APPEND, path, &status);
    if (fd < 0)
        return false;
    bool written = write(fd, stem, strlen(stem) + 1) == (ssize_t)strlen(stem) + 1;
    close(fd);
    return written;
}

char *ct_registry_take(const char *owner, size_t *size)
{
    char path[PATH_MAX];
    struct stat status;
    *size = 0;
    int fd = open_registry(owner, O_RDONLY, path, &status);
    if (fd < 0)
        return NULL;
    char *stems = calloc(1, (size_t)status.st_size + 1);
    if (stems != NULL && ct_file_read_at(fd, 0, (size_t)status.st_size, stems))
        *size = (size_t)status.st_size;
    unlink(path);
    close(fd);
    return stems;
}

void ct_registry_sweep(void)
{
    glob_t found;
    if (glob(PREFIX "*", GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *dot = strrchr(found.gl_pathv[i], '.');
        if (dot != NULL && ct_process_liveness(dot + 1) == CT_GONE)
            unlink(found.gl_pathv[i]);
    }
    globfree(&found);
}
