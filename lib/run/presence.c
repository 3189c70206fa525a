#include "lib/run/presence.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/run/claims.h"

#define RUNNING "running"
#define TRIES 10
#define DEPTH 4

/* One that leaves may remove a folder on the way just after this process has made it. */
void ct_presence_enter(const char *folder, const char *branch)
{
    char path[PATH_MAX];
    if (!ct_file_path(path, "%s/" CT_CLAIMS "/" RUNNING "/%s", folder, branch))
        return;
    for (int i = 0; i < TRIES && !ct_file_make_folders(path, ct_claims_folder_mode()) && errno == ENOENT; i++)
        continue;
}

static int remove_folder(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    rmdir(path);
    return 0;
}

enum ct_departure ct_presence_leave(const char *folder, const char *branch)
{
    char path[PATH_MAX];
    if (!ct_file_path(path, "%s/" CT_CLAIMS "/" RUNNING "/%s", folder, branch))
        return CT_DEPARTURE_ABSENT;
    if (access(path, F_OK) != 0)
        return ct_claims_has(folder, RUNNING) ? CT_DEPARTURE_EARLY : CT_DEPARTURE_ABSENT;
    if (rmdir(path) != 0)
        nftw(path, remove_folder, DEPTH, FTW_DEPTH | FTW_PHYS);

    for (const char *end = path + strlen(path) - strlen(branch) - 1;;) {
        char *slash = strrchr(path, '/');
        *slash = '\0';
        if (rmdir(path) != 0)
            return CT_DEPARTURE_EARLY;
        if (slash == end)
            return CT_DEPARTURE_LAST;
    }
}
