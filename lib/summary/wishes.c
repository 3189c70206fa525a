#include "lib/summary/wishes.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/file.h"

#define SECOND_NS 1000000000ULL

static bool path_of(const char *folder, struct ct_wish wish, char *path)
{
    return wish.end != 0 && ct_file_path(path, "%s/spared/%" PRIu64 "-%" PRIu64, folder, wish.begin, wish.end);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

struct ct_wish ct_wish_of(uint64_t begin_ns, uint64_t end_ns, int64_t worth)
{
    return (struct ct_wish){begin_ns / SECOND_NS, end_ns / SECOND_NS + 1, worth};
}

bool ct_wishes_join(struct ct_wish *list, size_t count, struct ct_wish wish)
{
    for (struct ct_wish *known = list; known != list + count; known++) {
        if (known->begin <= wish.begin && wish.end <= known->end) {
            known->worth = MAX(known->worth, wish.worth);
            return true;
        }
    }
    return false;
}

void ct_wishes_add(const char *folder, struct ct_wish *list, size_t count, struct ct_wish wish)
{
    struct ct_wish *least = list;
    for (size_t i = 0; i < count; i++)
        least = list[i].worth < least->worth ? &list[i] : least;
    char path[PATH_MAX];
    struct stat run;
    if (wish.worth <= least->worth || stat(folder, &run) != 0 || !ct_file_path(path, "%s/spared", folder) ||
        (mkdir(path, run.st_mode & 07777) != 0 && errno != EEXIST) || !path_of(folder, wish, path) ||
        mkdir(path, run.st_mode & 07777) != 0)
        return;
    if (path_of(folder, *least, path))
        nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    *least = wish;
}

void ct_wishes_withdraw(const char *folder, const struct ct_wish *list, size_t count)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < count; i++)
        if (path_of(folder, list[i], path))
            rmdir(path);
    if (ct_file_path(path, "%s/spared", folder))
        rmdir(path);
}
