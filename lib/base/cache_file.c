#include "lib/base/cache_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"

void ct_cache_file_write(const char *path, const void *bytes, size_t size)
{
    const char *folder = dirname(strdupa(path));
    char temporary[PATH_MAX];
    struct stat status;
    if (stat(folder, &status) != 0 || !ct_file_path(temporary, "%s/.new-XXXXXX", folder))
        return;
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return;
    bool is_written = fchmod(fd, status.st_mode & 0644) == 0 && ct_file_write_at(fd, 0, bytes, size);
    if (close(fd) != 0 || !is_written || rename(temporary, path) != 0)
        unlink(temporary);
}
