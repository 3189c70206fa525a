#include "lib/journal/head.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "lib/base/file.h"

/* Returns the open file, or -1. */
static int open_and_read(const char *stem, struct ct_head *head)
{
    char path[PATH_MAX];
    int fd = ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, stem) ? open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                                                              : -1;
    if (fd < 0 || (ct_file_read_at(fd, 0, sizeof *head, head) && ct_block_header_is_intact(&head->death_block) &&
                   head->death_block.type == CT_BLOCK_DEATH))
        return fd;
    close(fd);
    return -1;
}

bool ct_head_write_death(const char *stem, const struct ct_death *death)
{
    const size_t position = offsetof(struct ct_head, death_block);
    struct ct_head head;
    int fd = open_and_read(stem, &head);
    if (fd < 0)
        return false;
    head.death = *death;
    ct_block_seal(&head.death, &head.death_block);
    bool written = ct_file_write_at(fd, position, (char *)&head + position, sizeof head - position);
    return close(fd) == 0 && written;
}
