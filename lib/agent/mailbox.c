#include "lib/agent/mailbox.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/journal/spool.h"

#define PREFIX CT_SPOOL_FOLDER "/commtrace-agent-"

/* A younger mailbox without a lock may belong to a process that is about to take it. */
#define SETUP_SECONDS 60

/* Anyone can put a file in shared memory, so only a pipe of this user is taken. */
static int open_own(const char *path, struct stat *status)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISFIFO(status->st_mode) || status->st_uid != geteuid())) {
        close(fd);
        return -1;
    }
    return fd;
}

int ct_mailbox_open(const char *folder)
{
    char path[PATH_MAX];
    struct stat status;
    ct_file_path(path, PREFIX "%u-%016" PRIx64, geteuid(),
                 (uint64_t)XXH3_64bits_withSeed(folder, strlen(folder), ct_process_place()));
    mkfifo(path, 0600);
    return open_own(path, &status);
}

bool ct_mailbox_take(int mailbox)
{
    return flock(mailbox, LOCK_EX | LOCK_NB) == 0;
}

bool ct_mailbox_is_removed(int mailbox)
{
    struct stat status;
    return fstat(mailbox, &status) != 0 || status.st_nlink == 0;
}

void ct_mailbox_remove(int mailbox)
{
    char link[PATH_MAX];
    char path[PATH_MAX] = "";
    ct_file_path(link, "/proc/self/fd/%d", mailbox);
    if (readlink(link, path, sizeof path - 1) > 0 && !ct_mailbox_is_removed(mailbox))
        unlink(path);
}

void ct_mailbox_sweep(void)
{
    glob_t found;
    if (glob(PREFIX "*", GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        int mailbox = open_own(found.gl_pathv[i], &status);
        if (mailbox < 0)
            continue;
        if (time(NULL) - status.st_mtime > SETUP_SECONDS && ct_mailbox_take(mailbox))
            ct_mailbox_remove(mailbox);
        close(mailbox);
    }
    globfree(&found);
}
