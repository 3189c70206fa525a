#include "lib/locate/cupti.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/compiler.h"

struct search {
    const struct ct_toolkit *toolkit;
    ct_locate_try_fn *try;
    void *context;
};

bool ct_locate_toolkit(const char *path, struct ct_toolkit *toolkit)
{
    static const char *const stems[] = {"/libcudart.so.", "/libcublas.so."};
    for (size_t i = 0; i < CT_LENGTH(stems); i++) {
        const char *stem = strstr(path, stems[i]);
        if (stem != NULL) {
            toolkit->major = (int)strtol(stem + strlen(stems[i]), NULL, 10);
            snprintf(toolkit->folder, sizeof toolkit->folder, "%.*s", (int)(stem - path), path);
            return true;
        }
    }
    return false;
}

static bool try_soname(const struct search *search, int major, int flags)
{
    char soname[32];
    snprintf(soname, sizeof soname, "libcupti.so.%d", major);
    return search->try(search->context, soname, flags);
}

static bool try_under(const struct search *search, const char *root, int major)
{
    static const char *const places[] = {
        "lib/python3*/site-packages/nvidia/{cu[0-9]*,cuda_cupti}/lib",                /* under a Python environment */
        "{lib,lib64,extras/CUPTI/lib64}",                                             /* under a toolkit */
        "{.,../../cuda_cupti/lib,../extras/CUPTI/lib64,../../../extras/CUPTI/lib64}", /* beside its libraries */
    };
    bool is_over = false;
    for (size_t i = 0; root != NULL && root[0] != '\0' && !is_over && i < CT_LENGTH(places); i++) {
        char pattern[PATH_MAX + 128];
        snprintf(pattern, sizeof pattern, "%s/%s/libcupti.so.%d", root, places[i], major);
        glob_t found = {0};
        is_over = glob(pattern, GLOB_BRACE, NULL, &found) == 0 && search->try(search->context, found.gl_pathv[0], 0);
        globfree(&found);
    }
    return is_over;
}

/* A library that the program loads later gets our copy of the same name instead of its own. So the copy that it would
 * bring comes first. */
static bool try_major(const struct search *search, int major)
{
    return try_under(search, search->toolkit->folder, major) || try_under(search, getenv("VIRTUAL_ENV"), major) ||
           try_under(search, getenv("CONDA_PREFIX"), major) || try_soname(search, major, 0) ||
           try_under(search, getenv("CUDA_HOME"), major) || try_under(search, getenv("CUDA_PATH"), major) ||
           try_under(search, "/usr/local/cuda", major);
}

bool ct_locate_cupti(const struct ct_toolkit *toolkit, ct_locate_try_fn *try, void *context)
{
    const struct search search = {toolkit, try, context};
    int first = toolkit->major == CT_CUPTI_OLDEST_MAJOR ? CT_CUPTI_OLDEST_MAJOR : CT_CUPTI_NEWEST_MAJOR;
    int second = CT_CUPTI_OLDEST_MAJOR + CT_CUPTI_NEWEST_MAJOR - first;
    return try_soname(&search, first, RTLD_NOLOAD) || try_soname(&search, second, RTLD_NOLOAD) ||
           try_major(&search, first) || try_major(&search, second);
}
