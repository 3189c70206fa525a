/* Makes up for two ways in which qemu-user differs from Linux. tools/test-aarch64 links this into all that it builds.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* qemu lacks this call. Its programs lie at the same addresses as in the kernel's view, so /proc serves instead.
 * commtrace never asks for more than one piece. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count, const struct iovec *there,
                         unsigned long there_count, unsigned long flags)
{
    (void)here_count, (void)there_count, (void)flags;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = pread(fd, here->iov_base, here->iov_len, (off_t)there->iov_base);
    close(fd);
    return length;
}

int open_past_qemu(const char *path, int flags, ...) __asm__("__wrap_open");

/* qemu makes up a process's own /proc/PID/stat, with another start time for each thread. It does not know the file
 * under a second spelling. */
int open_past_qemu(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    char respelled[64];
    if (fnmatch("/proc/*/stat", path, FNM_PATHNAME) == 0 && strlen(path) + 2 < sizeof respelled) {
        snprintf(respelled, sizeof respelled, "/.%s", path);
        path = respelled;
    }
    return openat(AT_FDCWD, path, flags, mode);
}
