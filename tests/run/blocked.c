/* A preload under which commtrace itself, and no other program, finds the file system blocked for good. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void block(void)
{
    while (strcmp(program_invocation_short_name, "commtrace") == 0)
        pause();
}

int mkdir(const char *path, mode_t mode)
{
    block();
    return mkdirat(AT_FDCWD, path, mode);
}

int rmdir(const char *path)
{
    block();
    return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}
