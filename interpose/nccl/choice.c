#include "interpose/nccl/choice.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/record/record.h"

#define VARIABLE "NCCL_PROFILER_PLUGIN"
#define DEFAULT_PLUGIN "libnccl-profiler.so"
#define SONAME "libcommtrace.so"
#define MAX_NAME_LENGTH 254

static atomic_bool is_loaded;

/* NCCL would cut a longer path short. The soname finds us too, but only in a process that has us loaded. */
static const char *offered_name(void)
{
    const char *path = ct_record_library_path();
    return strlen(path) <= MAX_NAME_LENGTH ? path : SONAME;
}

__attribute__((constructor)) static void offer_plugin(void)
{
    if (ct_options()->libraries & 1U << CT_LIBRARY_NCCL)
        ct_record_export(VARIABLE, offered_name());
}

/* NCCL reads such files, but lets the environment win, and so our offer. */
static bool take_from_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    char line[PATH_MAX + sizeof VARIABLE];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, file) != NULL)
        is_found = strncmp(line, VARIABLE "=", sizeof VARIABLE) == 0;
    fclose(file);
    if (is_found) {
        line[strcspn(line, "\r\n")] = '\0';
        setenv(VARIABLE, line + sizeof VARIABLE, 1);
    }
    return is_found;
}

static bool take_from_files(void)
{
    const char *named = getenv("NCCL_CONF_FILE");
    const char *home = getenv("HOME");
    char in_home[PATH_MAX];
    snprintf(in_home, sizeof in_home, "%s/.nccl.conf", home != NULL ? home : "");
    return take_from_file(named != NULL && named[0] != '\0' ? named : in_home) || take_from_file("/etc/nccl.conf");
}

static bool take_default_plugin(void)
{
    if (dlopen(DEFAULT_PLUGIN, RTLD_NOW | RTLD_LOCAL) != NULL)
        return setenv(VARIABLE, DEFAULT_PLUGIN, 1) == 0;
    dlerror();
    return false;
}

static const char *what_is_lacking(void)
{
    return ct_nccl_wants_times() ? "NCCL's algorithms and protocols, and its own GPU times"
                                 : "NCCL's algorithms and protocols";
}

static bool names_us(const char *value)
{
    return value != NULL && (strstr(value, SONAME) != NULL || strcmp(value, offered_name()) == 0);
}

/* Replacing a variable's value, unlike adding one, does not move the environment under other threads. */
static void yield(void)
{
    const char *value = getenv(VARIABLE);
    if (value != NULL && strcmp(value, offered_name()) == 0 && !take_from_files() && !take_default_plugin())
        return;
    value = getenv(VARIABLE);
    if (value != NULL && !names_us(value) && ct_record_wants(CT_LIBRARY_NCCL))
        ct_record_limitation("NCCL's profiler plugin is set to \"%s\", so the trace lacks %s. Unset " VARIABLE
                             " to get them",
                             value, what_is_lacking());
}

void ct_nccl_yield_to_users_plugin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, yield);
    errno = saved_errno;
}

void ct_nccl_plugin_was_loaded(void)
{
    atomic_store(&is_loaded, true);
}

void ct_nccl_expect_plugin(void)
{
    if (!atomic_load(&is_loaded) && names_us(getenv(VARIABLE)) && ct_record_wants(CT_LIBRARY_NCCL))
        ct_record_limitation("NCCL has not loaded commtrace as its profiler plugin, so the trace lacks %s. That needs "
                             "NCCL %s or later",
                             what_is_lacking(), ct_nccl_wants_times() ? "2.28" : "2.27");
}

bool ct_nccl_wants_times(void)
{
    const struct ct_options *options = ct_options();
    return options->gpu == CT_GPU_COMM || (options->nccl_times && options->gpu != CT_GPU_OFF);
}
