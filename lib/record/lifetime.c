/* What the library does when a process loads it, forks and exits. None of it starts a thread or makes a file. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/large_stack.h"
#include "lib/base/process.h"
#include "lib/base/thread.h"
#include "lib/record/record.h"
#include "lib/record/session.h"
#include "lib/run/converter.h"
#include "lib/run/owner.h"
#include "lib/stack/sampler.h"

static enum ct_owner_role role;
static char library_path[PATH_MAX];

const char *ct_lifetime_converter(void)
{
    /* As installed, and as Bazel builds it. */
    static const char *const places[] = {"../bin/commtrace", "../tools/commtrace/commtrace"};
    static char found[PATH_MAX];
    int folder_length = (int)(basename(library_path) - library_path);
    for (size_t i = 0; i < CT_LENGTH(places); i++) {
        char path[PATH_MAX];
        if (ct_file_path(path, "%.*s%s", folder_length, library_path, places[i]) && access(path, X_OK) == 0 &&
            realpath(path, found) != NULL)
            return found;
    }
    return "commtrace";
}

static void convert(const char *folder)
{
    ct_converter_run(ct_lifetime_converter(), folder);
}

static void end_on_large_stack(void *unused)
{
    (void)unused;
    ct_sampler_stop();
    if (ct_session_end())
        ct_owner_end(convert);
}

static void end(int status, void *argument)
{
    (void)status;
    ct_large_stack_call(end_on_large_stack, argument);
}

static void forget_parent(void)
{
    int saved = errno;
    ct_threads_forget();
    ct_functions_forget();
    ct_stacks_forget();
    ct_warnings_forget();
    ct_sources_forget();
    ct_session_forget();
    ct_thread_forget_all();
    errno = saved;
}

static enum ct_owner_role find_role(void)
{
    char text[PATH_MAX];
    char *arguments[4];
    int count = 0;
    const char *end_of_text = text + ct_process_arguments(getpid(), sizeof text, text);
    for (char *word = text; word < end_of_text && count < (int)CT_LENGTH(arguments); word += strlen(word) + 1)
        arguments[count++] = word;
    return ct_owner_role(count, arguments);
}

/* NVTX opens this library from the thread that first uses it, below a frame of 16 KiB. The first dlopen of a preloaded
 * library takes several KiB more than any later one, which a small stack may not have. So the first one is made here.
 */
static void open_self(void)
{
    if (dlopen(library_path, RTLD_LAZY | RTLD_NOLOAD) == NULL)
        dlerror();
}

static void begin(void)
{
    int saved = errno;
    Dl_info self;
    if (dladdr(library_path, &self) != 0 && realpath(self.dli_fname, library_path) == NULL)
        ct_file_path(library_path, "%s", self.dli_fname);
    open_self();
    ct_clock_init();
    role = find_role();
    ct_owner_begin(role);
    pthread_atfork(NULL, NULL, forget_parent);
    /* Registered before main and tied to no library, this runs after every destructor, which may still call MPI. */
    on_exit(end, NULL);
    errno = saved;
}

__attribute__((constructor)) void ct_lifetime_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin);
}

bool ct_record_export(const char *name, const char *value)
{
    ct_lifetime_begin();
    return role != CT_OWNER_SHELL && getenv(name) == NULL && setenv(name, value, 0) == 0;
}

const char *ct_record_library_path(void)
{
    ct_lifetime_begin();
    return library_path;
}
