#include "lib/stack/maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/stack/memo.h"

void ct_maps_open(struct ct_maps *maps, pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    /* A main thread that has ended has no memory, and a /proc of another namespace has other numbers. */
    maps->fd = open(pid == getpid() ? "/proc/thread-self/maps" : path, O_RDONLY | O_CLOEXEC);
    maps->next = maps->filled = 0;
}

static char *next_line(struct ct_maps *maps)
{
    for (;;) {
        char *line = maps->text + maps->next;
        char *end = memchr(line, '\n', maps->filled - maps->next);
        if (end != NULL) {
            *end = '\0';
            maps->next = (size_t)(end + 1 - maps->text);
            return line;
        }
        maps->filled -= maps->next;
        maps->next = 0;
        memmove(maps->text, line, maps->filled);
        ssize_t count = read(maps->fd, maps->text + maps->filled, sizeof maps->text - maps->filled);
        if (count <= 0)
            return NULL;
        maps->filled += (size_t)count;
    }
}

bool ct_maps_next(struct ct_maps *maps, struct ct_mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    char *line = next_line(maps);
    char rights[5];
    unsigned major = 0, minor = 0;
    uint64_t inode = 0;
    int used = 0;
    /* NOLINTNEXTLINE(cert-err34-c) */
    if (line == NULL || sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping->begin,
                               &mapping->end, rights, &mapping->offset, &major, &minor, &inode, &used) != 7)
        return false;
    char *path = line + used;
    size_t length = strlen(path);
    mapping->is_deleted = length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0;
    if (mapping->is_deleted)
        path[length - strlen(deleted)] = '\0';
    mapping->path = path;
    mapping->file = inode != 0 ? ct_memo_mix(inode, (uint64_t)major << 32 | minor) : 0;
    mapping->is_code = rights[2] == 'x';
    return true;
}

void ct_maps_close(struct ct_maps *maps)
{
    if (maps->fd >= 0)
        close(maps->fd);
}
