#include "lib/otf2/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/otf2/library.h"

#define DEFINITIONS "traces.def"
#define LOCATIONS "traces"
#define LOCK ".commtrace-convert.lock"
#define DRAFT ".commtrace-draft-"
/* Lies in LOCATIONS, and shows whose the files are while there is no anchor. */
#define MARK ".commtrace"

static bool exists(const char *folder, const char *name, struct stat *status)
{
    char path[PATH_MAX];
    return ct_file_path(path, "%s/%s", folder, name) && lstat(path, status) == 0;
}

static void remove_entry(const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (ct_file_path(path, "%s/%s", folder, name))
        remove(path);
}

static DIR *open_folder(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int fd = ct_file_path(path, "%s/%s", folder, name) ? open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    return fd < 0 ? NULL : fdopendir(fd);
}

static bool is_location_file(const char *name)
{
    return fnmatch("+([0-9]).@(evt|def)", name, FNM_EXTMATCH) == 0;
}

/* Removes only names that an archive has, in an order that leaves the rest recognisable. */
static void remove_archive(const char *folder)
{
    remove_entry(folder, CT_OTF2_ANCHOR);
    remove_entry(folder, DEFINITIONS);
    DIR *locations = open_folder(folder, LOCATIONS);
    if (!locations)
        return;
    for (const struct dirent *entry; (entry = readdir(locations));)
        if (is_location_file(entry->d_name))
            unlinkat(dirfd(locations), entry->d_name, 0);
    unlinkat(dirfd(locations), MARK, 0);
    closedir(locations);
    remove_entry(folder, LOCATIONS);
}

/* After a failed write other threads may still be adding files. */
static void remove_draft(const char *draft)
{
    for (int tries = 0; tries < 3 && rmdir(draft) != 0; tries++)
        remove_archive(draft);
    rmdir(draft);
}

static void remove_stale_drafts(const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    char path[PATH_MAX];
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (fnmatch(DRAFT "??????", entry->d_name, 0) == 0 && exists(folder, entry->d_name, &status) &&
            S_ISDIR(status.st_mode) && ct_file_path(path, "%s/%s", folder, entry->d_name))
            remove_draft(path);
    closedir(entries);
}

static bool in_the_way(const char *folder, const char *name, struct ct_error *error)
{
    return ct_error_set(error, 0, "commtrace did not write %s/%s and will not replace it: move it, or use --output",
                        folder, name);
}

static bool check_locations(const char *folder, struct ct_error *error)
{
    DIR *locations = open_folder(folder, LOCATIONS);
    if (!locations)
        return in_the_way(folder, LOCATIONS, error);
    char stranger[PATH_MAX] = "";
    for (const struct dirent *entry; !*stranger && (entry = readdir(locations));)
        if (!is_location_file(entry->d_name) && fnmatch("@(.|..|" MARK ")", entry->d_name, FNM_EXTMATCH) != 0)
            ct_file_path(stranger, LOCATIONS "/%s", entry->d_name);
    closedir(locations);
    return !*stranger || in_the_way(folder, stranger, error);
}

static bool is_empty(const char *folder, const char *name)
{
    DIR *entries = open_folder(folder, name);
    if (!entries)
        return false;
    int count = 0;
    while (count < 3 && readdir(entries))
        count++;
    closedir(entries);
    return count < 3;
}

static bool check_replaceable(const char *folder, struct ct_error *error)
{
    char anchor[PATH_MAX];
    struct stat status;
    bool ours = exists(folder, LOCATIONS "/" MARK, &status);
    if (exists(folder, CT_OTF2_ANCHOR, &status)) {
        ours = S_ISREG(status.st_mode) && ct_file_path(anchor, "%s/" CT_OTF2_ANCHOR, folder) && ct_otf2_is_ours(anchor);
        if (!ours)
            return in_the_way(folder, CT_OTF2_ANCHOR, error);
    }
    if (exists(folder, DEFINITIONS, &status) && !(ours && S_ISREG(status.st_mode)))
        return in_the_way(folder, DEFINITIONS, error);
    if (!exists(folder, LOCATIONS, &status) || is_empty(folder, LOCATIONS))
        return true;
    return ours ? check_locations(folder, error) : in_the_way(folder, LOCATIONS, error);
}

static bool cannot_write(const char *folder, struct ct_error *error)
{
    return ct_error_set(error, errno, "cannot write in %s (choose another folder with --output)", folder);
}

/* Leaves `lock` at -1 on a file system without locks, where drafts of their own still keep converters apart. */
static bool take_lock(struct ct_otf2_output *output, struct ct_error *error)
{
    char path[PATH_MAX];
    if (!ct_file_path(path, "%s/" LOCK, output->folder))
        return cannot_write(output->folder, error);
    for (;;) {
        int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (fd < 0)
            return cannot_write(output->folder, error);
        int result = flock(fd, LOCK_EX | LOCK_NB);
        if (result != 0 && errno == EWOULDBLOCK) {
            if (isatty(STDERR_FILENO))
                ct_log("waiting for another conversion of %s", output->folder);
            result = flock(fd, LOCK_EX);
        }
        /* The converter before removes the file as it leaves, so the lock counts only if the name still leads here. */
        struct stat held, named;
        if (result == 0 && fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino) {
            output->lock = fd;
            return true;
        }
        close(fd);
        if (result != 0) {
            unlink(path);
            return true;
        }
    }
}

static mode_t readers_of(const struct stat *status, gid_t group)
{
    mode_t access = S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH;
    bool others = status->st_mode & access;
    bool members = status->st_gid == group ? status->st_mode & access << 3 : others;
    return (members ? S_IRWXG : 0) | (others ? S_IRWXO : 0);
}

/* S_IRWXG if `group` can read all journals of this trace, and S_IRWXO if everyone can. */
static mode_t journal_readers(const char *given, gid_t group)
{
    char copy[PATH_MAX];
    char journal[PATH_MAX];
    struct stat status;
    if (!ct_file_path(copy, "%s", given))
        return 0;
    const char *folder = stat(copy, &status) == 0 && S_ISDIR(status.st_mode) ? copy : dirname(copy);
    if (stat(folder, &status) != 0 || !ct_file_path(journal, "%s/journal", folder))
        return 0;
    FTS *tree = fts_open((char *[]){journal, NULL}, FTS_LOGICAL, NULL);
    if (!tree)
        return 0;
    mode_t readers = readers_of(&status, group);
    for (const FTSENT *entry; readers && (entry = fts_read(tree));)
        readers &= entry->fts_info == FTS_NS ? 0 : readers_of(entry->fts_statp, group);
    fts_close(tree);
    return readers;
}

static bool make_draft(const struct ct_otf2_options *options, struct ct_otf2_output *output, struct ct_error *error)
{
    struct stat status;
    if (!ct_file_path(output->draft, "%s/" DRAFT "XXXXXX", output->folder) || !mkdtemp(output->draft) ||
        stat(output->draft, &status) != 0)
        return cannot_write(output->folder, error);
    mode_t readers = S_IRWXG | S_IRWXO;
    for (size_t i = 0; i < options->path_count; i++)
        readers &= journal_readers(options->paths[i], status.st_gid);
    mode_t mask = umask(0);
    umask(mask);
    output->mask = mask | (~readers & (S_IRWXG | S_IRWXO));
    return true;
}

bool ct_otf2_output_open(const struct ct_otf2_options *options, struct ct_otf2_output *output, struct ct_error *error)
{
    *output = (struct ct_otf2_output){.folder = options->folder, .lock = -1};
    if (!ct_file_make_folders(output->folder, 0777))
        return cannot_write(output->folder, error);
    if (!take_lock(output, error))
        return false;
    if (output->lock >= 0)
        remove_stale_drafts(output->folder);
    if (check_replaceable(output->folder, error) && make_draft(options, output, error))
        return true;
    *output->draft = '\0';
    ct_otf2_output_close(output);
    return false;
}

void ct_otf2_output_clear(const struct ct_otf2_output *output)
{
    remove_archive(output->draft);
}

static bool leave_mark(const char *folder)
{
    char path[PATH_MAX];
    int fd =
        ct_file_path(path, "%s/" LOCATIONS "/" MARK, folder) ? open(path, O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666) : -1;
    return fd >= 0 && close(fd) == 0;
}

static bool move_in(const struct ct_otf2_output *output, const char *name)
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    return ct_file_path(from, "%s/%s", output->draft, name) && ct_file_path(to, "%s/%s", output->folder, name) &&
           rename(from, to) == 0;
}

bool ct_otf2_output_publish(const struct ct_otf2_output *output, struct ct_error *error)
{
    if (!check_replaceable(output->folder, error))
        return false;
    if (!leave_mark(output->draft))
        return cannot_write(output->folder, error);
    remove_archive(output->folder);
    return (move_in(output, LOCATIONS) && move_in(output, DEFINITIONS) && move_in(output, CT_OTF2_ANCHOR)) ||
           cannot_write(output->folder, error);
}

void ct_otf2_output_close(struct ct_otf2_output *output)
{
    if (*output->draft)
        remove_draft(output->draft);
    if (output->lock >= 0) {
        remove_entry(output->folder, LOCK);
        close(output->lock);
    }
}
