#include "interpose/nccl/choice.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "interpose/core/objects.h"
#include "interpose/core/symbol.h"
#include "interpose/nccl/times.h"
#include "lib/base/options.h"
#include "lib/record/record.h"

#define VARIABLE "NCCL_PROFILER_PLUGIN"
#define DEFAULT_PLUGIN "libnccl-profiler.so"
#define SONAME "libcommtrace.so"
#define MAX_NAME_LENGTH 254

enum {
    FIRST_WITH_INTERFACE_4 = 22700,
    FIRST_WITH_INTERFACE_5 = 22800,
    FIRST_WITH_LISTS = 23200,
};

static atomic_bool is_loaded;

static struct {
    pthread_mutex_t lock;
    bool is_made;
    char found[PATH_MAX], wanted[PATH_MAX]; /* the variable's values without us, and for NCCL to read */
    bool has_other;                         /* somebody has named another plugin */
    void *chained;                          /* its library */
} choice = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* NCCL would cut a longer path short. The soname finds us too, but only in a process that has us loaded. */
static const char *offered_name(void)
{
    const char *path = ct_record_library_path();
    return strlen(path) <= MAX_NAME_LENGTH ? path : SONAME;
}

static bool is_wanted(void)
{
    return ct_options()->libraries & 1U << CT_LIBRARY_NCCL;
}

__attribute__((constructor)) static void offer_plugin(void)
{
    if (is_wanted())
        ct_record_export(VARIABLE, offered_name());
}

static bool names_us(const char *value)
{
    return value != NULL && (strstr(value, SONAME) != NULL || strstr(value, offered_name()) != NULL);
}

/* NCCL reads such files, but lets the environment win, and so our offer. */
static bool read_file(const char *path, char name[PATH_MAX])
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    char line[PATH_MAX];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, file) != NULL)
        is_found = strncmp(line, VARIABLE "=", sizeof VARIABLE) == 0;
    fclose(file);
    if (is_found)
        snprintf(name, PATH_MAX, "%.*s", (int)strcspn(line + sizeof VARIABLE, "\r\n"), line + sizeof VARIABLE);
    return is_found;
}

/* The plugin that NCCL would take if we had not set the variable. */
static bool find_other(const char *value, char name[PATH_MAX])
{
    if (strcmp(value, offered_name()) != 0)
        return !names_us(value) && snprintf(name, PATH_MAX, "%s", value) > 0;
    const char *named = getenv("NCCL_CONF_FILE");
    const char *home = getenv("HOME");
    char in_home[PATH_MAX];
    snprintf(in_home, sizeof in_home, "%s/.nccl.conf", home != NULL ? home : "");
    if (read_file(named != NULL && named[0] != '\0' ? named : in_home, name) || read_file("/etc/nccl.conf", name))
        return !names_us(name);
    return dlopen(DEFAULT_PLUGIN, RTLD_NOW | RTLD_LOCAL) != NULL && snprintf(name, PATH_MAX, DEFAULT_PLUGIN) > 0;
}

/* As NCCL does, it takes the name for a file, and then for the end of one. */
static void *open_plugin(const char *prefix, const char *name, int flags)
{
    char file[PATH_MAX + 32];
    snprintf(file, sizeof file, "%s-%s.so", prefix, name);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | flags);
    return library != NULL ? library : dlopen(file, RTLD_NOW | RTLD_LOCAL | flags);
}

static struct ct_nccl_chained interface_of(void *library, int newest)
{
    struct ct_nccl_chained chained = {.version = newest + 1};
    while (library != NULL && chained.plugin == NULL && --chained.version >= 4)
        chained.plugin = dlsym(library, chained.version == 4 ? "ncclProfiler_v4" : "ncclProfiler_v5");
    return ct_objects_is_ours((uintptr_t)chained.plugin) ? (struct ct_nccl_chained){0} : chained;
}

/* 0 if it does not tell. */
static int release_of(const void *address)
{
    int (*get_version)(int *) = ct_symbol_beside(address, "ncclGetVersion");
    int release = 0;
    return get_version != NULL && get_version(&release) == CT_NCCL_SUCCESS ? release : 0;
}

static const char *what_is_lacking(void)
{
    return ct_nccl_wants_times() ? "NCCL's algorithms and protocols, and its own GPU times"
                                 : "NCCL's algorithms and protocols";
}

/* Returns why the two plugins cannot both run, or NULL. A plugin that does not load leaves the place to us. */
static const char *share_with(const char *other, int release)
{
    if (strcasecmp(other, "none") == 0 || strcasecmp(other, "STATIC_PLUGIN") == 0 || strchr(other, ',') != NULL)
        return "which leaves no room for commtrace's";
    if (release >= FIRST_WITH_LISTS) {
        bool fits = strlen(other) + strlen(offered_name()) < MAX_NAME_LENGTH;
        snprintf(choice.wanted, sizeof choice.wanted, "%.2048s,%.256s", other, fits ? offered_name() : SONAME);
        return NULL;
    }
    if (release != 0 && release < FIRST_WITH_INTERFACE_4)
        return "and this NCCL is too old for commtrace's";
    choice.chained = open_plugin("libnccl-profiler", other, 0);
    int newest = release == 0 || release >= FIRST_WITH_INTERFACE_5 ? 5 : 4;
    if (choice.chained != NULL && interface_of(choice.chained, newest).plugin == NULL)
        return "which has neither interface 4 nor 5 and so cannot share with commtrace's";
    snprintf(choice.wanted, sizeof choice.wanted, "%s", offered_name());
    return NULL;
}

static void choose(int release)
{
    const char *value = getenv(VARIABLE);
    char other[PATH_MAX];
    choice.is_made = true;
    choice.has_other = value != NULL && is_wanted() && find_other(value, other);
    if (!choice.has_other)
        return;
    snprintf(choice.found, sizeof choice.found, "%s", value);
    const char *reason = share_with(other, release);
    if (reason == NULL)
        return;
    snprintf(choice.wanted, sizeof choice.wanted, "%s", other);
    if (ct_record_wants(CT_LIBRARY_NCCL))
        ct_record_limitation("NCCL's profiler plugin is set to \"%s\", %s, so the trace lacks %s. Unset " VARIABLE
                             " to get them",
                             other, reason, what_is_lacking());
}

/* Replacing a variable's value, unlike adding one, does not move the environment under other threads. */
static void replace(const char *from, const char *to)
{
    const char *value = getenv(VARIABLE);
    if (choice.has_other && value != NULL && strcmp(value, from) == 0 && strcmp(from, to) != 0)
        setenv(VARIABLE, to, 1);
}

void ct_nccl_offer_plugin(const void *real)
{
    int saved_errno = errno;
    pthread_mutex_lock(&choice.lock);
    if (!choice.is_made)
        choose(release_of(real));
    replace(choice.found, choice.wanted);
    pthread_mutex_unlock(&choice.lock);
    dlerror();
    errno = saved_errno;
}

/* Without a profiler plugin, NCCL looks for one in its network plugin. The releases that take lists do so anyway. */
static void *find_network_plugin(int release)
{
    const char *names = getenv("NCCL_NET_PLUGIN");
    char first[PATH_MAX] = "libnccl-net.so";
    if (names != NULL && names[0] != '\0')
        snprintf(first, sizeof first, "%.*s", (int)strcspn(names, ","), names);
    return release != 0 && release < FIRST_WITH_LISTS ? open_plugin("libnccl-net", first, RTLD_NOLOAD) : NULL;
}

/* NCCL has read the variable by now. It gets its value back, so that a child process finds the other plugin too. */
struct ct_nccl_chained ct_nccl_find_chained(const void *address, int version)
{
    int saved_errno = errno;
    pthread_mutex_lock(&choice.lock);
    if (!choice.is_made)
        choose(0);
    if (!atomic_exchange(&is_loaded, true) && !choice.has_other)
        choice.chained = find_network_plugin(release_of(address));
    replace(choice.wanted, choice.found);
    const struct ct_nccl_chained chained = interface_of(choice.chained, version);
    pthread_mutex_unlock(&choice.lock);
    dlerror();
    errno = saved_errno;
    return chained;
}

void ct_nccl_expect_plugin(void)
{
    if (!atomic_load(&is_loaded) && names_us(getenv(VARIABLE)) && ct_record_wants(CT_LIBRARY_NCCL))
        ct_record_limitation("NCCL has not loaded commtrace as its profiler plugin, so the trace lacks %s. That needs "
                             "NCCL %s or later",
                             what_is_lacking(), ct_nccl_wants_times() ? "2.28" : "2.27");
}
