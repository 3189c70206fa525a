/* Finds and opens spools. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/journal/spool_file.h"

bool ct_spool_path(const char *stem, char *out)
{
    return ct_file_path(out, CT_SPOOL_FOLDER "/" CT_SPOOL_PREFIX "%s", basename(stem));
}

bool ct_spool_folder_is_half_free(void)
{
    struct statvfs room;
    return statvfs(CT_SPOOL_FOLDER, &room) == 0 && room.f_bavail >= room.f_blocks / 2;
}

static int open_as(int access, const char *path, uid_t owner, struct stat *status)
{
    int fd = open(path, access | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode) || status->st_uid != owner)) {
        close(fd);
        return -1;
    }
    return fd;
}

int ct_spool_open(const char *path, uid_t owner, struct stat *status)
{
    return open_as(O_RDONLY, path, owner, status);
}

bool ct_spool_is_held(int fd)
{
    return flock(fd, LOCK_SH | LOCK_NB) != 0;
}

static int open_own(const char *stem)
{
    char path[PATH_MAX];
    struct stat status;
    return ct_spool_path(stem, path) ? ct_spool_open(path, geteuid(), &status) : -1;
}

bool ct_spool_is_live(const char *stem)
{
    int fd = open_own(stem);
    if (fd < 0)
        return false;
    bool held = ct_spool_is_held(fd);
    close(fd);
    return held;
}

bool ct_spool_view_open(const char *name, struct ct_spool_view *view)
{
    char path[PATH_MAX];
    struct stat status;
    view->fd = ct_spool_path(name, path) ? open_as(O_RDWR, path, geteuid(), &status) : -1;
    if (view->fd < 0)
        return false;
    view->header = status.st_size >= (off_t)sizeof *view->header
                       ? mmap(NULL, sizeof *view->header, PROT_READ | PROT_WRITE, MAP_SHARED, view->fd, 0)
                       : MAP_FAILED;
    if (view->header == MAP_FAILED)
        close(view->fd);
    return view->header != MAP_FAILED;
}

bool ct_spool_view_is_live(const struct ct_spool_view *view)
{
    return ct_spool_is_held(view->fd);
}

void ct_spool_view_close(struct ct_spool_view *view)
{
    munmap(view->header, sizeof *view->header);
    close(view->fd);
}

bool ct_spool_read_header(int fd, struct ct_spool_header *header)
{
    return ct_file_read_at(fd, 0, sizeof *header, header) && header->magic == CT_BLOCK_MAGIC &&
           memchr(header->stem, '\0', sizeof header->stem) != NULL;
}

bool ct_chunk_is_in_use(const struct ct_chunk_header *header)
{
    return (header->state == CT_CHUNK_OPEN || header->state == CT_CHUNK_SEEN || header->state == CT_CHUNK_FULL) &&
           header->used <= CT_CHUNK_CAPACITY;
}

void ct_spool_visit_all(void (*visit)(const char *path, int fd, const struct stat *status, void *context),
                        void *context)
{
    DIR *folder = opendir(CT_SPOOL_FOLDER);
    if (folder == NULL)
        return;
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        char path[PATH_MAX];
        struct stat status;
        bool is_spool = strncmp(entry->d_name, CT_SPOOL_PREFIX, strlen(CT_SPOOL_PREFIX)) == 0 &&
                        ct_file_path(path, CT_SPOOL_FOLDER "/%s", entry->d_name);
        int fd = is_spool ? ct_spool_open(path, geteuid(), &status) : -1;
        if (fd >= 0) {
            visit(path, fd, &status, context);
            close(fd);
        }
    }
    closedir(folder);
}

struct race {
    struct ct_spool_header own;
    bool is_first;
};

static void compare_blocking(const char *path, int fd, const struct stat *status, void *context)
{
    (void)path;
    (void)status;
    struct race *race = context;
    struct ct_spool_header other;
    if (ct_spool_read_header(fd, &other) && other.job_id == race->own.job_id && other.first_blocked_at_ns != 0 &&
        other.first_blocked_at_ns < race->own.first_blocked_at_ns)
        race->is_first = false;
}

bool ct_spool_was_blocked_first(const char *name)
{
    struct race race = {.is_first = true};
    int fd = open_own(name);
    if (fd < 0)
        return true;
    if (ct_spool_read_header(fd, &race.own))
        ct_spool_visit_all(compare_blocking, &race);
    close(fd);
    return race.is_first;
}
