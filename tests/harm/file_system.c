/* A stand-in for a file system in trouble. It affects only threads of the tracer's drain, as these variables say:
 *
 *   CT_GATE       while this file exists, the call CT_GATE_CALL (pwritev or mkdir) blocks
 *   CT_GATE_RANK  only in this rank
 *   CT_DELAY_MS   each write of records takes this long
 *   CT_NFS        every file seems to be on NFS, and each fdatasync adds a byte to this file */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool has_value(const char *variable, const char *value)
{
    return getenv(variable) != NULL && value != NULL && strcmp(getenv(variable), value) == 0;
}

static bool is_affected(void)
{
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    return strcmp(name, "commtrace-drain") == 0 &&
           (getenv("CT_GATE_RANK") == NULL || has_value("CT_GATE_RANK", getenv("OMPI_COMM_WORLD_RANK")));
}

static void pass_gate(const char *call)
{
    const char *gate = getenv("CT_GATE");
    while (gate != NULL && has_value("CT_GATE_CALL", call) && is_affected() && access(gate, F_OK) == 0)
        usleep(10000);
}

ssize_t pwritev(int fd, const struct iovec *iovec, int count, off_t offset)
{
    const char *delay = getenv("CT_DELAY_MS");
    pass_gate("pwritev");
    if (delay != NULL && count > 8 && is_affected())
        usleep(1000 * (useconds_t)strtoul(delay, NULL, 10));
    return NEXT(pwritev)(fd, iovec, count, offset);
}

int mkdir(const char *path, mode_t mode)
{
    pass_gate("mkdir");
    return NEXT(mkdir)(path, mode);
}

int fstatfs(int fildes, struct statfs *buf)
{
    int result = NEXT(fstatfs)(fildes, buf);
    if (getenv("CT_NFS") != NULL && is_affected())
        buf->f_type = NFS_SUPER_MAGIC;
    return result;
}

int fdatasync(int fildes)
{
    const char *path = getenv("CT_NFS");
    int fd = path != NULL ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (fd >= 0) {
        (void)!write(fd, ".", 1);
        close(fd);
    }
    return NEXT(fdatasync)(fildes);
}
