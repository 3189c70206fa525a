/* Exports one of NCCL's functions, and passes its calls on to a library that it opens. */
#include <dlfcn.h>

static int (*target)(void);

void open_target(const char *path)
{
    target = dlsym(dlopen(path, RTLD_NOW), "ncclGroupStart");
}

int ncclGroupStart(void)
{
    return 100 + target();
}
