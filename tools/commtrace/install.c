#include "tools/commtrace/install.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"

bool ct_install_find_self(char *path, struct ct_error *error)
{
    return realpath("/proc/self/exe", path) != NULL || ct_error_set(error, errno, "cannot find this program");
}

bool ct_install_find_preload(char *path, struct ct_error *error)
{
    /* As installed, and as Bazel builds it. */
    static const char *const places[] = {"../lib/libcommtrace.so", "../../interpose/libcommtrace.so"};
    char folder[PATH_MAX];
    if (!ct_install_find_self(folder, error))
        return false;
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < CT_LENGTH(places); i++) {
        char candidate[PATH_MAX];
        if (ct_file_path(candidate, "%s/%s", folder, places[i]) && realpath(candidate, path) != NULL)
            return strpbrk(path, " :") == NULL ||
                   ct_error_set(error, 0,
                                "cannot preload %s: the loader takes no path with a blank or a colon; move it", path);
    }
    return ct_error_set(error, 0, "%s/%s is missing; move bin/ and lib/ together, or install again", folder, places[0]);
}
