#include "lib/base/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Older headers lack these. They are the same on every architecture. */
#define CALL_CLOSE_RANGE 436
#define UNSHARE_FIRST 2U

#define SPARE_NUMBERS 64

static int first_high_number(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int end = limit.rlim_cur < 1024 ? (int)limit.rlim_cur : 1024;
    return end > 2 * SPARE_NUMBERS ? end - SPARE_NUMBERS : STDERR_FILENO + 1;
}

/* Tools such as Darshan wrap open and close, and keep one table of numbers for the whole process. If this thread opened
 * a file as number 5, they would take it for the program's number 5. So the low numbers are filled with placeholders,
 * by system calls that no such tool sees. */
bool ct_descriptors_isolate(void)
{
    if (syscall(CALL_CLOSE_RANGE, STDERR_FILENO + 1, ~0U, UNSHARE_FIRST) != 0)
        return false;
    syscall(CALL_CLOSE_RANGE, STDIN_FILENO, STDOUT_FILENO, 0);
    long last = syscall(SYS_openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC);
    for (int high = first_high_number(); last >= 0 && last + 1 < high;)
        last = syscall(SYS_dup, STDIN_FILENO);
    return true;
}

void ct_descriptors_drop_stderr(void)
{
    syscall(SYS_dup3, STDIN_FILENO, STDERR_FILENO, 0);
}

int ct_descriptors_move_high(int fd)
{
    int high = first_high_number();
    int moved = fd >= 0 && fd < high ? fcntl(fd, F_DUPFD_CLOEXEC, high) : -1;
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}
