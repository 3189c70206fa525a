#include "lib/run/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"

#define CLAIMS "journal/.claims"
#define MAX_RUNS 10000

/* How long to wait for another process that is in the middle of a few system calls. */
#define RETRIES 500
#define RETRY_MICROSECONDS 2000

mode_t ct_folder_file_mode(void)
{
    return ct_options()->shared ? 0666 : 0600;
}

static bool make_folder(const char *parent, const char *name)
{
    char path[PATH_MAX];
    return ct_file_path(path, "%s/%s", parent, name) && ct_file_make_folders(path, ct_options()->shared ? 0777 : 0700);
}

static bool exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return ct_file_path(path, "%s/%s", folder, name) && lstat(path, &status) == 0;
}

/* Counts the entries whose names begin with `prefix` and end with `suffix`, hidden ones aside. `last` may be NULL. */
static int count_entries(const char *parent, const char *name, const char *prefix, const char *suffix, char *last)
{
    char path[PATH_MAX];
    DIR *folder = ct_file_path(path, "%s/%s", parent, name) ? opendir(path) : NULL;
    if (folder == NULL)
        return 0;
    int count = 0;
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        size_t length = strlen(entry->d_name);
        if (entry->d_name[0] == '.' || strncmp(entry->d_name, prefix, strlen(prefix)) != 0 || length < strlen(suffix) ||
            strcmp(entry->d_name + length - strlen(suffix), suffix) != 0)
            continue;
        count++;
        if (last != NULL)
            memcpy(last, entry->d_name, length + 1);
    }
    closedir(folder);
    return count;
}

/* Exactly one of the processes that try succeeds, on any file system. The others get EEXIST. */
static bool write_claim(const char *folder, const char *name, const char *text)
{
    char path[PATH_MAX];
    if (!ct_file_path(path, "%s/" CLAIMS "/%s", folder, name))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ct_folder_file_mode());
    if (fd < 0)
        return false;
    bool written = ct_file_write_at(fd, 0, text, strlen(text));
    int code = errno;
    close(fd);
    if (!written)
        unlink(path);
    errno = code;
    return written;
}

static bool read_claim(const char *folder, const char *name, char text[CT_IDENTITY_SIZE])
{
    char path[PATH_MAX];
    text[0] = '\0';
    if (!ct_file_path(path, "%s/" CLAIMS "/%s", folder, name))
        return false;
    /* An empty claim is about to be written. */
    for (int i = 0; i < RETRIES && ct_file_read(path, CT_IDENTITY_SIZE, text) == 0; i++)
        usleep(RETRY_MICROSECONDS);
    return text[0] != '\0';
}

static bool is_unused(const char *folder)
{
    return !exists(folder, "traces.otf2") && !exists(folder, "traces.def") && !exists(folder, "traces") &&
           (exists(folder, "journal/.") ? count_entries(folder, "journal", "", "", NULL) == 0
                                        : !exists(folder, "journal"));
}

enum verdict {
    OURS,
    TAKEN,
    FAILED
};

static enum verdict claim_job(const char *folder, const struct ct_job *job)
{
    char id[32];
    snprintf(id, sizeof id, "%016" PRIx64 "\n", job->id);
    if (!exists(folder, CLAIMS "/job") && is_unused(folder)) {
        if (!make_folder(folder, "") || !make_folder(folder, "journal") || !make_folder(folder, CLAIMS))
            return FAILED;
        if (write_claim(folder, "job", id))
            return OURS;
        if (errno != EEXIST)
            return FAILED;
    }
    char holder[CT_IDENTITY_SIZE];
    return read_claim(folder, "job", holder) && strcmp(holder, id) == 0 ? OURS : TAKEN;
}

/* Some launchers give a later job the same id. Its ranks find theirs claimed by a process that is gone. */
static enum verdict claim_rank(const struct ct_job *job, struct ct_folder *folder)
{
    if (job->rank < 0 || job->size > CT_LARGE_JOB)
        return OURS;
    char name[32];
    char identity[CT_IDENTITY_SIZE];
    snprintf(name, sizeof name, "rank-%d", job->rank);
    ct_process_identity(identity);
    folder->holds_rank = write_claim(folder->path, name, identity);
    if (folder->holds_rank)
        return OURS;
    if (errno != EEXIST)
        return FAILED;
    return read_claim(folder->path, name, identity) && ct_process_liveness(identity) == CT_ALIVE ? OURS : TAKEN;
}

static void copy_as_name(const char *text, size_t capacity, char *out)
{
    size_t length = strnlen(text, capacity - 1);
    for (size_t i = 0; i < length; i++) {
        bool plain = isascii(text[i]) && (isalnum(text[i]) || text[i] == '-' || (text[i] == '.' && i != 0));
        out[i] = (char)(plain ? text[i] : '_');
    }
    out[length] = '\0';
}

/* The ranks of a job may differ in program and date, so they look for the id. The lock lets only one of them not
 * find it. Without the lock the job might get two folders, which `commtrace convert` can join. */
static bool choose_default(const struct ct_job *job, const char *program, const char *base, char *path)
{
    char plain[48];
    char date[16];
    char id[16];
    char name[NAME_MAX + 1];
    time_t now = time(NULL);
    copy_as_name(program, sizeof plain, plain);
    strftime(date, sizeof date, "%Y%m%d", gmtime_r(&now, &(struct tm){0}));
    snprintf(id, sizeof id, "-%08" PRIx32, (uint32_t)job->id);
    snprintf(name, sizeof name, "commtrace-%s-%s%s", plain, date, id);

    if (!exists(base, name)) {
        int fd = open(base, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        for (int i = 0; i < RETRIES && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; i++)
            usleep(RETRY_MICROSECONDS);
        if (count_entries(base, "", "commtrace-", id, name) == 0)
            make_folder(base, name);
        if (fd >= 0)
            close(fd);
    }
    return ct_file_path(path, "%s/%s", base, name);
}

static bool choose_named(const char *named, const char *base, char *path)
{
    /* No shell has expanded this after `--dir=` or `mpirun -x COMMTRACE_DIR=`. */
    const char *home = getenv("HOME");
    bool from_home = strncmp(named, "~/", 2) == 0 && home != NULL;
    bool fits = named[0] == '/' ? ct_file_path(path, "%s", named)
                                : ct_file_path(path, "%s/%s", from_home ? home : base, named + (from_home ? 2 : 0));
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    return fits;
}

bool ct_folder_claim(const struct ct_job *job, const char *program, const char *base, struct ct_folder *folder,
                     struct ct_error *error)
{
    char first[PATH_MAX];
    const char *named = ct_options()->dir;
    *folder = (struct ct_folder){0};
    if (!(named[0] != '\0' ? choose_named(named, base, first) : choose_default(job, program, base, first)))
        return ct_error_set(error, errno, "cannot name the output folder");

    for (int run = 1; run <= MAX_RUNS; run++) {
        bool fits =
            run == 1 ? ct_file_path(folder->path, "%s", first) : ct_file_path(folder->path, "%s/run-%d", first, run);
        enum verdict verdict = fits ? claim_job(folder->path, job) : FAILED;
        if (verdict == OURS)
            verdict = claim_rank(job, folder);
        if (verdict != TAKEN)
            return verdict == OURS || ct_error_set(error, errno, "cannot write to %s", folder->path);
    }
    return ct_error_set(error, 0, "%s already holds %d runs", first, MAX_RUNS);
}

bool ct_folder_name_journal(const struct ct_folder *folder, const char *host, char *stem, struct ct_error *error)
{
    char name[128] = "journal/";
    copy_as_name(host[0] != '\0' ? host : "host", sizeof name - strlen(name), name + strlen(name));
    if (make_folder(folder->path, name) &&
        ct_file_path(stem, "%s/%s/%d-%016" PRIx64, folder->path, name, getpid(), ct_process_random()))
        return true;
    return ct_error_set(error, errno, "cannot write to %s", folder->path);
}

void ct_folder_mark_owned(const struct ct_folder *folder)
{
    write_claim(folder->path, "owned", "");
}

bool ct_folder_is_owned(const struct ct_folder *folder)
{
    return exists(folder->path, CLAIMS "/owned");
}

/* Counts claims and not the job's size, because some ranks may not be traced. Should a rank claim later still, it
 * finishes last in its turn, and the folder is converted again. */
bool ct_folder_finish_rank(const struct ct_folder *folder, const struct ct_job *job)
{
    char name[32];
    snprintf(name, sizeof name, "done-%d", job->rank);
    if (!folder->holds_rank || !write_claim(folder->path, name, ""))
        return false;
    int done = count_entries(folder->path, CLAIMS, "done-", "", NULL);
    snprintf(name, sizeof name, "last-of-%d", done);
    return done >= count_entries(folder->path, CLAIMS, "rank-", "", NULL) && write_claim(folder->path, name, "");
}
