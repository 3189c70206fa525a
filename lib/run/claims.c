#include "lib/run/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/process.h"

/* A claim is a folder that holds this file. It is filled under another name and then renamed, so nobody sees it half
 * made. Renaming onto a folder that is not empty fails, which picks the winner. */
#define TEXT "text"

mode_t ct_claims_file_mode(void)
{
    return ct_options()->shared ? 0666 : 0600;
}

mode_t ct_claims_folder_mode(void)
{
    return ct_options()->shared ? 0777 : 0700;
}

static bool path_of(const char *folder, const char *name, char *path)
{
    return ct_file_path(path, "%s/" CT_CLAIMS "/%s", folder, name);
}

static bool write_text(const char *claim, const char *text)
{
    char path[PATH_MAX];
    int fd = ct_file_path(path, "%s/" TEXT, claim)
                 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ct_claims_file_mode())
                 : -1;
    if (fd < 0)
        return false;
    bool written = ct_file_write_at(fd, 0, text, strlen(text));
    return close(fd) == 0 && written;
}

static void remove_claim(const char *claim)
{
    char path[PATH_MAX];
    if (ct_file_path(path, "%s/" TEXT, claim))
        unlink(path);
    rmdir(claim);
}

bool ct_claims_make(const char *folder, const char *name, const char *text)
{
    char claim[PATH_MAX];
    char draft[PATH_MAX];
    if (ct_claims_has(folder, name)) {
        errno = EEXIST;
        return false;
    }
    if (!path_of(folder, name, claim) || !ct_file_path(draft, "%s.%016" PRIx64, claim, ct_process_random()) ||
        mkdir(draft, ct_claims_folder_mode()) != 0)
        return false;
    if (write_text(draft, text) && rename(draft, claim) == 0)
        return true;
    int code = errno;
    remove_claim(draft);
    errno = code == ENOTEMPTY || ct_claims_has(folder, name) ? EEXIST : code;
    return false;
}

bool ct_claims_read(const char *folder, const char *name, char text[CT_CLAIM_SIZE])
{
    char path[PATH_MAX];
    text[0] = '\0';
    return ct_file_path(path, "%s/" CT_CLAIMS "/%s/" TEXT, folder, name) && ct_file_read(path, CT_CLAIM_SIZE, text) > 0;
}

void ct_claims_withdraw(const char *folder, const char *name)
{
    char claim[PATH_MAX];
    char withdrawn[PATH_MAX];
    if (path_of(folder, name, claim) && ct_file_path(withdrawn, "%s.%016" PRIx64, claim, ct_process_random()) &&
        rename(claim, withdrawn) == 0)
        remove_claim(withdrawn);
}

void ct_claims_mark(const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (path_of(folder, name, path))
        mkdir(path, ct_claims_folder_mode());
}

bool ct_claims_has(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return path_of(folder, name, path) && access(path, F_OK) == 0;
}
