#include "lib/run/journals.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/run/job.h"

#define LARGE_RUN_BYTES (2ULL << 30)

/* A living process adds to its journal every second. */
#define GROWTH_LOOKS 20
#define GROWTH_MICROSECONDS 100000

void ct_journals_name_host(const char *host, char name[CT_HOST_FOLDER_SIZE])
{
    ct_file_name_after(host[0] != '\0' ? host : "host", CT_HOST_FOLDER_SIZE, name);
}

/* Each file is opened, because only that makes NFS ask its server for the size. */
static uint64_t bytes_in(const char *path)
{
    uint64_t bytes = 0;
    DIR *entries = opendir(path);
    if (entries == NULL)
        return 0;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
        struct stat status;
        int fd = openat(dirfd(entries), entry->d_name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            continue;
        if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
            bytes += (uint64_t)status.st_size;
        close(fd);
    }
    closedir(entries);
    return bytes;
}

bool ct_journals_grow(const char *folder, const char *host_folder)
{
    char path[PATH_MAX];
    if (!ct_file_path(path, "%s/journal/%s", folder, host_folder))
        return false;
    uint64_t before = bytes_in(path);
    for (int look = 0; look < GROWTH_LOOKS; look++) {
        usleep(GROWTH_MICROSECONDS);
        if (bytes_in(path) != before)
            return true;
    }
    return false;
}

uint64_t ct_journals_bytes(const char *folder)
{
    char path[PATH_MAX];
    uint64_t bytes = 0;
    DIR *hosts = ct_file_path(path, "%s/journal", folder) ? opendir(path) : NULL;
    if (hosts == NULL)
        return 0;
    for (const struct dirent *host; (host = readdir(hosts)) != NULL;) {
        if (host->d_name[0] != '.' && ct_file_path(path, "%s/journal/%s", folder, host->d_name))
            bytes += bytes_in(path);
    }
    closedir(hosts);
    return bytes;
}

/* Stops as soon as it knows, since a file system that holds so much may be slow to list it. */
bool ct_journals_are_large(const char *folder)
{
    char path[PATH_MAX];
    char *roots[] = {path, NULL};
    FTS *walk = ct_file_path(path, "%s/journal", folder) ? fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    if (walk == NULL)
        return false;
    uint64_t bytes = 0;
    int processes = 0;
    FTSENT *entry = NULL;
    while (bytes <= LARGE_RUN_BYTES && processes <= CT_LARGE_JOB && (entry = fts_read(walk)) != NULL) {
        if (entry->fts_info == FTS_D && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F) {
            bytes += (uint64_t)entry->fts_statp->st_size;
            processes += strchr(entry->fts_name, '.') == strrchr(entry->fts_name, '.');
        }
    }
    fts_close(walk);
    return bytes > LARGE_RUN_BYTES || processes > CT_LARGE_JOB;
}
