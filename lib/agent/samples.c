#include "lib/agent/samples.h"

#include <fcntl.h>
#include <stb/stb_ds.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"

/* NFS may go on saying for a minute that a file is absent or unchanged, but not to one who opens it to make it. */
static bool read_time(const struct ct_spool_header *header, struct timespec *changed)
{
    char path[PATH_MAX];
    const char *name = memrchr(header->stem, '/', strnlen(header->stem, sizeof header->stem));
    if (name == NULL || !ct_file_path(path, "%.*s/../" CT_SAMPLE_FILE, (int)(name - header->stem), header->stem))
        return false;
    int fd = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, header->file_mode);
    if (fd < 0)
        return false;
    struct stat status;
    bool is_known = fstat(fd, &status) == 0;
    *changed = status.st_mtim;
    close(fd);
    return is_known;
}

void ct_samples_relay(struct ct_ward **wards)
{
    static struct timespec known;
    static bool has_looked;
    ptrdiff_t first = 0;
    while (first < arrlen(wards) && !wards[first]->spool.header->takes_samples)
        first++;
    struct timespec changed;
    if (first == arrlen(wards) || !read_time(wards[first]->spool.header, &changed))
        return;
    bool is_asked = has_looked && (changed.tv_sec != known.tv_sec || changed.tv_nsec != known.tv_nsec);
    for (ptrdiff_t i = first; is_asked && i < arrlen(wards); i++)
        wards[i]->spool.header->is_asked_for_sample = true;
    known = changed;
    has_looked = true;
}
