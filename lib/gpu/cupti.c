#include "lib/gpu/cupti.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/options.h"
#include "lib/record/record.h"

struct ct_cupti ct_cupti;

enum {
    OLDEST_MAJOR = 12,
    NEWEST_MAJOR = 13,
    FIRST_UNKNOWN_VERSION = (NEWEST_MAJOR + 1) * 10000
};

struct search {
    ct_cupti_callback_fn *callback;
    bool is_over; /* we are CUPTI's client, or another tool is */
    bool has_subscribed;
    struct ct_error *error;
};

/* The CUDA release that the program runs on, where one of its libraries shows that. */
struct toolkit {
    int major;
    char folder[PATH_MAX];
};

const char *ct_cupti_explain(int result)
{
    const char *text = NULL;
    return ct_cupti.GetResultString(result, &text) == CT_CUPTI_SUCCESS && text != NULL ? text : "an unknown error";
}

/* Returns the name of a function that is missing, or NULL. */
static const char *bind_functions(void *library)
{
    static const struct {
        const char *name;
        bool is_optional;
        void *pointer;
    } functions[] = {
#define CT_CUPTI(name, is_optional, parameters) {"cupti" #name, is_optional, &ct_cupti.name},
#include "lib/gpu/cupti.def"
#undef CT_CUPTI
    };
    for (size_t i = 0; i < CT_LENGTH(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (address == NULL && !functions[i].is_optional)
            return functions[i].name;
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return NULL;
}

static void check_version(const char *path)
{
    uint32_t version = 0;
    if (ct_cupti.GetVersion(&version) == CT_CUPTI_SUCCESS && version >= FIRST_UNKNOWN_VERSION)
        ct_record_limitation("%s is newer than the CUDA releases that this commtrace knows, so GPU records may be "
                             "wrong. Update commtrace, or set COMMTRACE_GPU=comm",
                             path);
}

static void subscribe(struct search *search, void *library, const char *path)
{
    const char *missing = bind_functions(library);
    if (missing != NULL) {
        ct_error_set(search->error, 0, "%s lacks %s. Set COMMTRACE_CUPTI to the libcupti of CUDA 12 or 13", path,
                     missing);
        return;
    }
    int result = ct_cupti.Subscribe(&ct_cupti.subscriber, search->callback, NULL);
    search->has_subscribed = result == CT_CUPTI_SUCCESS;
    search->is_over = search->has_subscribed || result == CT_CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (search->has_subscribed)
        check_version(path);
    else if (search->is_over)
        ct_error_set(search->error, 0, CT_CUPTI_HAS_OTHER_CLIENT);
    else
        ct_error_set(search->error, 0, "%s answers %s. Set COMMTRACE_CUPTI to a libcupti no newer than the driver",
                     path, ct_cupti_explain(result));
}

/* Returns whether the library could be opened. It is never closed, since it may have started threads. */
static bool try_library(struct search *search, const char *path, int flags)
{
    void *library = search->is_over ? NULL : dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
    if (library != NULL)
        subscribe(search, library, path);
    return library != NULL;
}

static void try_soname(struct search *search, int major, int flags)
{
    char soname[32];
    snprintf(soname, sizeof soname, "libcupti.so.%d", major);
    try_library(search, soname, flags);
}

static void try_under(struct search *search, const char *root, int major)
{
    static const char *const places[] = {
        "lib/python3*/site-packages/nvidia/{cu[0-9]*,cuda_cupti}/lib",                /* under a Python environment */
        "{lib,lib64,extras/CUPTI/lib64}",                                             /* under a toolkit */
        "{.,../../cuda_cupti/lib,../extras/CUPTI/lib64,../../../extras/CUPTI/lib64}", /* beside its libraries */
    };
    for (size_t i = 0; root != NULL && root[0] != '\0' && !search->is_over && i < CT_LENGTH(places); i++) {
        char pattern[PATH_MAX + 128];
        snprintf(pattern, sizeof pattern, "%s/%s/libcupti.so.%d", root, places[i], major);
        glob_t found = {0};
        if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
            try_library(search, found.gl_pathv[0], 0);
        globfree(&found);
    }
}

/* A library that the program loads later gets our copy of the same name instead of its own. So the copy that it would
 * bring comes first. */
static void try_major(struct search *search, const struct toolkit *toolkit, int major)
{
    try_under(search, toolkit->folder, major);
    try_under(search, getenv("VIRTUAL_ENV"), major);
    try_under(search, getenv("CONDA_PREFIX"), major);
    try_soname(search, major, 0);
    try_under(search, getenv("CUDA_HOME"), major);
    try_under(search, getenv("CUDA_PATH"), major);
    try_under(search, "/usr/local/cuda", major);
}

static int find_toolkit(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    static const char *const stems[] = {"/libcudart.so.", "/libcublas.so."};
    struct toolkit *toolkit = data;
    for (size_t i = 0; i < CT_LENGTH(stems); i++) {
        const char *stem = strstr(object->dlpi_name, stems[i]);
        if (stem != NULL) {
            toolkit->major = (int)strtol(stem + strlen(stems[i]), NULL, 10);
            snprintf(toolkit->folder, sizeof toolkit->folder, "%.*s", (int)(stem - object->dlpi_name),
                     object->dlpi_name);
            return 1;
        }
    }
    return 0;
}

static void try_everywhere(struct search *search)
{
    struct toolkit toolkit = {0};
    dl_iterate_phdr(find_toolkit, &toolkit);
    int first = toolkit.major == OLDEST_MAJOR ? OLDEST_MAJOR : NEWEST_MAJOR;
    int second = OLDEST_MAJOR + NEWEST_MAJOR - first;
    try_soname(search, first, RTLD_NOLOAD);
    try_soname(search, second, RTLD_NOLOAD);
    try_major(search, &toolkit, first);
    try_major(search, &toolkit, second);
}

bool ct_cupti_subscribe(ct_cupti_callback_fn *callback, struct ct_error *error)
{
    struct search search = {.callback = callback, .error = error};
    ct_error_set(error, 0, "the CUPTI of CUDA 12 or 13 was not found. Set COMMTRACE_CUPTI to its libcupti");
    const char *chosen = ct_options()->cupti;
    if (chosen[0] == '\0')
        try_everywhere(&search);
    else if (!try_library(&search, chosen, 0))
        ct_error_set(error, 0, "cannot load COMMTRACE_CUPTI: %s. Correct it or unset it", dlerror());
    dlerror(); /* the program must not find our failures there */
    return search.has_subscribed;
}
