#include "lib/base/process.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/file.h"

bool ct_process_status(pid_t pid, struct ct_process_status *status)
{
    char path[64];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    ct_file_read(path, sizeof text, text);
    /* The second field is the name in brackets, which may hold anything. */
    const char *fields[53] = {[2] = strrchr(text, ')')};
    for (int i = 3; i <= 52 && fields[i - 1] != NULL; i++)
        fields[i] = strchr(fields[i - 1] + 1, ' ');
    if (fields[22] == NULL)
        return false;
    *status = (struct ct_process_status){.state = fields[3][1],
                                         .parent = (pid_t)strtol(fields[4], NULL, 10),
                                         .threads = strtol(fields[20], NULL, 10),
                                         .start = strtoull(fields[22], NULL, 10),
                                         .exit_status = fields[52] != NULL ? (int)strtol(fields[52], NULL, 10) : 0};
    return true;
}

size_t ct_process_arguments(pid_t pid, size_t capacity, char *out)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    ssize_t length = ct_file_read(path, capacity, out);
    return length > 0 ? (size_t)length : 0;
}

char **ct_process_environment_without_preload(void)
{
    size_t count = 0;
    while (environ != NULL && environ[count] != NULL)
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0, used = 0; copy != NULL && i < count; i++) {
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            copy[used++] = environ[i];
    }
    return copy;
}

uint64_t ct_process_boot_id(void)
{
    char text[64];
    ct_file_read("/proc/sys/kernel/random/boot_id", sizeof text, text);
    return XXH3_64bits(text, strlen(text));
}

uint64_t ct_process_place(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct stat pid_namespace = {0};
    gethostname(host, sizeof host);
    stat("/proc/self/ns/pid", &pid_namespace);
    return XXH3_64bits_withSeed(host, strlen(host), ct_process_boot_id() ^ pid_namespace.st_ino);
}

void ct_process_identity(char *out)
{
    struct ct_process_status status = {0};
    ct_process_status(getpid(), &status);
    snprintf(out, CT_IDENTITY_SIZE, "%016" PRIx64 "-%d-%" PRIu64, ct_process_place(), getpid(), status.start);
}

/* False if the process is not of this host. */
static bool parse_identity(const char *identity, pid_t *pid, uint64_t *start)
{
    char *rest = NULL;
    if (strtoull(identity, &rest, 16) != ct_process_place() || *rest != '-')
        return false;
    *pid = (pid_t)strtol(rest + 1, &rest, 10);
    *start = *rest == '-' ? strtoull(rest + 1, NULL, 10) : 0;
    return true;
}

enum ct_liveness ct_process_liveness(const char *identity)
{
    pid_t pid = 0;
    uint64_t start = 0;
    if (!parse_identity(identity, &pid, &start))
        return CT_ELSEWHERE;
    struct ct_process_status status;
    bool alive =
        ct_process_status(pid, &status) && status.start == start && (status.state != 'Z' || status.threads > 1);
    return alive ? CT_ALIVE : CT_GONE;
}

/* Within one of the kernel's ticks, the process ids give the order. */
bool ct_process_is_younger(const char *identity)
{
    pid_t pid = 0;
    uint64_t start = 0;
    struct ct_process_status own;
    return parse_identity(identity, &pid, &start) && ct_process_status(getpid(), &own) &&
           (start > own.start || (start == own.start && pid > getpid()));
}

static uint64_t nanoseconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t ct_process_start_realtime_ns(void)
{
    struct ct_process_status own = {0};
    ct_process_status(getpid(), &own);
    uint64_t boot = nanoseconds_of(CLOCK_REALTIME) - nanoseconds_of(CLOCK_BOOTTIME);
    return boot + own.start * (1000000000U / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* The kernel gives each program sixteen random bytes. The time and the id tell apart the children that it forks. */
uint64_t ct_process_random(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t seed[] = {0, 0, (uint64_t)now.tv_sec, (uint64_t)now.tv_nsec, (uint64_t)getpid()};
    memcpy(seed, (const void *)getauxval(AT_RANDOM), 16); /* NOLINT(performance-no-int-to-ptr) */
    return XXH3_64bits(seed, sizeof seed);
}
