/* Chooses the checkpoints that are worth their room, and the one from which a bounded journal is read. */
#include <fcntl.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/cache_file.h"
#include "lib/base/file.h"
#include "lib/journal/checkpoints.h"
#include "lib/summary/summary.h"

/* About this many are spread over the events that are kept. */
#define SPREAD 32

/* Returns -1 if there is none. */
static int open_summary(const char *stem, char *path)
{
    return ct_file_path(path, "%s" CT_SUMMARY_SUFFIX, stem) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

uint64_t ct_summary_first_needed(const char *stem, uint64_t wanted, uint64_t least_bytes)
{
    char path[PATH_MAX];
    int fd = open_summary(stem, path);
    if (fd < 0)
        return 0;
    struct ct_listed_checkpoint *list = ct_checkpoints_list(fd);
    uint64_t needed = 0;
    for (size_t i = 0; i < arrlenu(list) && list[i].summary.start.file <= wanted; i++)
        if (arrlast(list).summary.covered_bytes - list[i].summary.covered_bytes >= least_bytes)
            needed = list[i].summary.start.file;
    arrfree(list);
    close(fd);
    return needed;
}

/* Going back from the newest, the gaps grow with the age, so that `hang` finds one a little earlier if it needs to.
 * Sets the size of the others to 0, and returns the size of those that stay. */
static uint64_t choose(struct ct_listed_checkpoint *list, uint64_t oldest_file)
{
    size_t base = 0, newest = arrlenu(list) - 1;
    while (oldest_file > 1 && base < newest && list[base].summary.start.file < oldest_file)
        list[base++].size = 0;
    uint64_t end = list[newest].summary.covered_bytes, span = end - list[base].summary.covered_bytes;
    uint64_t later = end, size = list[newest].size;
    for (size_t i = newest; i-- > base;) {
        uint64_t at = list[i].summary.covered_bytes;
        if (i != base && later - at < MAX(MIN((end - at) / 2, span / SPREAD), 2 * list[i].size))
            list[i].size = 0;
        later = list[i].size != 0 ? at : later;
        size += list[i].size;
    }
    return size;
}

/* The file is written anew only when that halves it. */
void ct_summary_thin(const char *stem, uint64_t oldest_file)
{
    char path[PATH_MAX];
    int fd = open_summary(stem, path);
    if (fd < 0)
        return;
    struct ct_listed_checkpoint *list = ct_checkpoints_list(fd);
    uint8_t *bytes = NULL;
    bool is_worth_it = list != NULL && 2 * choose(list, oldest_file) <= arrlast(list).offset + arrlast(list).size;
    for (size_t i = 0; is_worth_it && i < arrlenu(list); i++)
        is_worth_it = list[i].size == 0 ||
                      ct_file_read_at(fd, (off_t)list[i].offset, list[i].size, arraddnptr(bytes, list[i].size));
    if (is_worth_it)
        ct_cache_file_write(path, bytes, arrlenu(bytes));
    arrfree(bytes);
    arrfree(list);
    close(fd);
}
