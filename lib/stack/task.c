#include "lib/stack/task.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/compiler.h"
#include "lib/base/file.h"
#include "lib/base/process.h"

#define MAX_PROCESSES 8192

/* Stands for a call whose first argument is a descriptor, the kind of which decides. */
#define BY_DESCRIPTOR CT_THREAD_STATE_COUNT

static const struct {
    long number;
    enum ct_thread_state state;
} calls[] = {
    {SYS_read, BY_DESCRIPTOR},
    {SYS_write, BY_DESCRIPTOR},
    {SYS_readv, BY_DESCRIPTOR},
    {SYS_writev, BY_DESCRIPTOR},
    {SYS_sendfile, BY_DESCRIPTOR},
    {SYS_splice, BY_DESCRIPTOR},
    {SYS_pread64, CT_THREAD_FILE_IO},
    {SYS_pwrite64, CT_THREAD_FILE_IO},
    {SYS_preadv, CT_THREAD_FILE_IO},
    {SYS_pwritev, CT_THREAD_FILE_IO},
    {SYS_preadv2, CT_THREAD_FILE_IO},
    {SYS_pwritev2, CT_THREAD_FILE_IO},
    {SYS_openat, CT_THREAD_FILE_IO},
    {SYS_close, CT_THREAD_FILE_IO},
    {SYS_fsync, CT_THREAD_FILE_IO},
    {SYS_fdatasync, CT_THREAD_FILE_IO},
    {SYS_sync, CT_THREAD_FILE_IO},
    {SYS_syncfs, CT_THREAD_FILE_IO},
    {SYS_msync, CT_THREAD_FILE_IO},
    {SYS_sync_file_range, CT_THREAD_FILE_IO},
    {SYS_copy_file_range, CT_THREAD_FILE_IO},
    {SYS_fallocate, CT_THREAD_FILE_IO},
    {SYS_ftruncate, CT_THREAD_FILE_IO},
    {SYS_fstat, CT_THREAD_FILE_IO},
    {SYS_newfstatat, CT_THREAD_FILE_IO},
    {SYS_statx, CT_THREAD_FILE_IO},
    {SYS_getdents64, CT_THREAD_FILE_IO},
    {SYS_mkdirat, CT_THREAD_FILE_IO},
    {SYS_unlinkat, CT_THREAD_FILE_IO},
    {SYS_renameat, CT_THREAD_FILE_IO},
    {SYS_io_getevents, CT_THREAD_FILE_IO},
    {SYS_futex, CT_THREAD_LOCK},
    {SYS_flock, CT_THREAD_LOCK},
    {SYS_fcntl, CT_THREAD_LOCK},
    {SYS_semop, CT_THREAD_LOCK},
    {SYS_semtimedop, CT_THREAD_LOCK},
    {SYS_recvfrom, CT_THREAD_SOCKET},
    {SYS_recvmsg, CT_THREAD_SOCKET},
    {SYS_sendto, CT_THREAD_SOCKET},
    {SYS_sendmsg, CT_THREAD_SOCKET},
    {SYS_connect, CT_THREAD_SOCKET},
    {SYS_accept, CT_THREAD_SOCKET},
    {SYS_accept4, CT_THREAD_SOCKET},
    {SYS_ppoll, CT_THREAD_POLL},
    {SYS_pselect6, CT_THREAD_POLL},
    {SYS_epoll_pwait, CT_THREAD_POLL},
    {SYS_nanosleep, CT_THREAD_SLEEP},
    {SYS_clock_nanosleep, CT_THREAD_SLEEP},
    {SYS_rt_sigsuspend, CT_THREAD_SLEEP},
    {SYS_rt_sigtimedwait, CT_THREAD_SLEEP},
    {SYS_wait4, CT_THREAD_CHILD},
    {SYS_waitid, CT_THREAD_CHILD},
    {SYS_ioctl, CT_THREAD_DEVICE},
#if defined(__x86_64__)
    {SYS_open, CT_THREAD_FILE_IO},
    {SYS_stat, CT_THREAD_FILE_IO},
    {SYS_lstat, CT_THREAD_FILE_IO},
    {SYS_access, CT_THREAD_FILE_IO},
    {SYS_mkdir, CT_THREAD_FILE_IO},
    {SYS_unlink, CT_THREAD_FILE_IO},
    {SYS_rename, CT_THREAD_FILE_IO},
    {SYS_poll, CT_THREAD_POLL},
    {SYS_select, CT_THREAD_POLL},
    {SYS_epoll_wait, CT_THREAD_POLL},
    {SYS_pause, CT_THREAD_SLEEP},
#endif
};

static ssize_t read_file(struct ct_task task, const char *name, size_t capacity, char *text)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", task.pid, task.thread, name);
    return ct_file_read(path, capacity, text);
}

static enum ct_thread_state state_of_descriptor(struct ct_task task, uint64_t fd)
{
    enum {
        TERMINAL_MAJOR = 5,
        FIRST_PTY_MAJOR = 136,
        LAST_PTY_MAJOR = 143
    };
    char path[64];
    struct statx status;
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", task.pid, task.thread, (int)fd);
    /* The thread may be stuck on a file server, which must not be asked. */
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return CT_THREAD_OTHER_CALL;
    unsigned major = status.stx_rdev_major;
    if (S_ISCHR(status.stx_mode))
        return major == TERMINAL_MAJOR || (major >= FIRST_PTY_MAJOR && major <= LAST_PTY_MAJOR) ? CT_THREAD_PIPE
                                                                                                : CT_THREAD_DEVICE;
    if (S_ISREG(status.stx_mode) || S_ISBLK(status.stx_mode))
        return CT_THREAD_FILE_IO;
    return S_ISSOCK(status.stx_mode) ? CT_THREAD_SOCKET : CT_THREAD_PIPE;
}

/* To select or poll no descriptors is a way to sleep, and Python's before 3.11. */
static bool waits_for_nothing(long number, const uint64_t *arguments)
{
#if defined(__x86_64__)
    if (number == SYS_select || number == SYS_poll)
        return arguments[number == SYS_poll] == 0;
#endif
    return (number == SYS_pselect6 || number == SYS_ppoll) && arguments[number == SYS_ppoll] == 0;
}

static enum ct_thread_state state_of_call(struct ct_task task, long number, const uint64_t *arguments)
{
    if (waits_for_nothing(number, arguments))
        return CT_THREAD_SLEEP;
    for (size_t i = 0; i < CT_LENGTH(calls); i++) {
        if (calls[i].number == number)
            return calls[i].state == BY_DESCRIPTOR ? state_of_descriptor(task, arguments[0]) : calls[i].state;
    }
    return CT_THREAD_OTHER_CALL;
}

static enum ct_thread_state state_by_letter(struct ct_task task)
{
    char text[256];
    const char *end_of_name = read_file(task, "stat", sizeof text, text) > 0 ? strrchr(text, ')') : NULL;
    if (end_of_name == NULL || end_of_name[1] != ' ')
        return CT_THREAD_UNKNOWN;
    return end_of_name[2] == 'R' ? CT_THREAD_RUNNING : end_of_name[2] == 'D' ? CT_THREAD_FILE_IO : CT_THREAD_UNKNOWN;
}

/* The file says "running", or has the number of the call, its six arguments and the two registers. Outside any call, as
 * in a page fault, the number is -1 and there are no arguments. */
struct ct_task_call ct_task_call(struct ct_task task)
{
    char text[256], *at = text;
    if (read_file(task, "syscall", sizeof text, text) <= 0)
        return (struct ct_task_call){.state = state_by_letter(task)};
    if (text[0] == 'r')
        return (struct ct_task_call){.state = CT_THREAD_RUNNING};
    long number = strtol(text, &at, 10);
    uint64_t arguments[6] = {0};
    for (size_t i = 0; number >= 0 && i < CT_LENGTH(arguments); i++)
        arguments[i] = strtoull(at, &at, 16);
    struct ct_task_call call = {.state = number >= 0 ? state_of_call(task, number, arguments) : state_by_letter(task)};
    call.stack_pointer = strtoull(at, &at, 16);
    call.next_instruction = strtoull(at, &at, 16);
    return call;
}

uint64_t ct_task_written_bytes(struct ct_task task)
{
    char text[256];
    const char *line = read_file(task, "io", sizeof text, text) > 0 ? strstr(text, "wchar:") : NULL;
    return line != NULL ? strtoull(line + strlen("wchar:"), NULL, 10) : 0;
}

struct ct_task_times ct_task_times(struct ct_task task)
{
    char text[128], *at = text;
    read_file(task, "schedstat", sizeof text, text);
    struct ct_task_times times;
    times.cpu_ns = strtoull(at, &at, 10);
    times.waiting_for_core_ns = strtoull(at, &at, 10);
    times.turns = strtoull(at, &at, 10);
    return times;
}

uint64_t ct_task_cpu_ns(pid_t thread)
{
    /* This is the clock that pthread_getcpuclockid gives, which needs a pthread_t that is still valid. */
    enum {
        OF_THREAD = 4,
        SCHEDULED_TIME = 2
    };
    struct timespec time;
    if (clock_gettime((clockid_t)(~(unsigned)thread << 3 | OF_THREAD | SCHEDULED_TIME), &time) != 0)
        return 0;
    /* Where the clock is coarse, a young thread has no time yet. */
    return ((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec) | 1;
}

void ct_task_name(struct ct_task task, char name[CT_TASK_NAME_BYTES])
{
    read_file(task, "comm", CT_TASK_NAME_BYTES, name);
    name[strcspn(name, "\n")] = '\0';
}

/* opendir would call malloc, whose lock a stuck thread may hold. */
static size_t list_numbers(const char *folder, size_t capacity, pid_t *numbers)
{
    _Alignas(struct dirent64) char entries[8192];
    size_t count = 0;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (ssize_t length; fd >= 0 && count < capacity && (length = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < length && count < capacity; at += ((struct dirent64 *)&entries[at])->d_reclen) {
            numbers[count] = (pid_t)strtol(((struct dirent64 *)&entries[at])->d_name, NULL, 10);
            count += numbers[count] > 0;
        }
    }
    if (fd >= 0)
        close(fd);
    return count;
}

size_t ct_task_list_threads(pid_t pid, size_t capacity, pid_t *threads)
{
    char folder[64];
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    return list_numbers(folder, capacity, threads);
}

/* Many kernels are built without the lists of children, so every process is asked for its parent. */
size_t ct_task_list_descendants(pid_t pid, size_t capacity, pid_t *processes)
{
    static pid_t all[MAX_PROCESSES], parents[MAX_PROCESSES];
    size_t all_count = list_numbers("/proc", MAX_PROCESSES, all), count = 0;
    for (size_t i = 0; i < all_count; i++) {
        struct ct_process_status status;
        parents[i] = ct_process_status(all[i], &status) && status.state != 'Z' ? status.parent : 0;
    }
    for (size_t next = 0; next <= count; next++) {
        for (size_t i = 0; i < all_count && count < capacity; i++) {
            if (parents[i] == (next == 0 ? pid : processes[next - 1]))
                processes[count++] = all[i];
        }
    }
    return count;
}
