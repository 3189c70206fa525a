#include "lib/journal/upkeep.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/format/format.h"

bool ct_numbered_path(const char *stem, uint64_t number, char *out)
{
    return ct_file_path(out, "%s.%" PRIu64 CT_JOURNAL_SUFFIX, stem, number);
}

uint64_t ct_numbered_size(const char *stem, uint64_t number)
{
    char path[PATH_MAX];
    struct stat status;
    return ct_numbered_path(stem, number, path) && stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool ct_upkeep_exceeds(const struct ct_upkeep *upkeep, uint64_t limit)
{
    return upkeep->newest_file > upkeep->oldest_file && upkeep->file_bytes + upkeep->segment_bytes > limit;
}

/* The drain and the agent may both be here. Whoever moves `oldest_file` on has that file to delete. */
bool ct_upkeep_drop(struct ct_upkeep *upkeep, const char *stem, uint64_t wanted)
{
    char path[PATH_MAX];
    uint64_t number = upkeep->oldest_file;
    if (number >= wanted || !atomic_compare_exchange_strong(&upkeep->oldest_file, &number, number + 1))
        return false;
    upkeep->file_bytes -= ct_numbered_size(stem, number);
    return ct_numbered_path(stem, number, path) && unlink(path) == 0;
}
