/* A module that needs one copy of library.c, and makes the lookups whose scope depends on who asks. */
#include <dlfcn.h>
#include <stddef.h>

int ncclGroupStart(void);

/* The additions keep these from being tail calls, which would lose the caller. */
int call_directly(void)
{
    return 100 + ncclGroupStart();
}

static int call_found(void *handle, const char *name)
{
    int (*function)(void) = dlsym(handle, name);
    return function != NULL ? 100 + function() : -1;
}

int call_default(const char *name)
{
    return call_found(RTLD_DEFAULT, name);
}

int call_next(const char *name)
{
    return call_found(RTLD_NEXT, name);
}

/* Only this module's run path leads to it. */
int open_by_run_path(void)
{
    void *handle = dlopen("libcopy2.so", RTLD_NOW);
    return handle != NULL ? call_found(handle, "copy_number") : -1;
}
