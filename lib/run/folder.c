#include "lib/run/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/run/claims.h"
#include "lib/run/journals.h"
#include "lib/run/runs.h"

#define DEFAULT_PREFIX "commtrace-"

/* How many folders in a row may turn out to be in use. */
#define MAX_TRIES 10000

/* How long to wait for another process that is in the middle of a few system calls. */
#define RETRIES 500
#define RETRY_MICROSECONDS 2000

mode_t ct_folder_file_mode(void)
{
    return ct_claims_file_mode();
}

static bool make_folder(const char *parent, const char *name)
{
    char path[PATH_MAX];
    return ct_file_path(path, "%s/%s", parent, name) && ct_file_make_folders(path, ct_claims_folder_mode());
}

static bool exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return ct_file_path(path, "%s/%s", folder, name) && lstat(path, &status) == 0;
}

/* The next entry that matches a shell pattern and is not hidden, or NULL. */
static const char *next_match(DIR *entries, const char *pattern)
{
    for (const struct dirent *entry; entries != NULL && (entry = readdir(entries)) != NULL;) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0)
            return entry->d_name;
    }
    return NULL;
}

/* Copies the name of an entry that matches, if there is one. */
static bool find_entry(const char *parent, const char *folder, const char *pattern, char name[NAME_MAX + 1])
{
    char path[PATH_MAX];
    DIR *entries = ct_file_path(path, "%s/%s", parent, folder) ? opendir(path) : NULL;
    const char *match = next_match(entries, pattern);
    if (match != NULL)
        snprintf(name, NAME_MAX + 1, "%s", match);
    if (entries != NULL)
        closedir(entries);
    return match != NULL;
}

/* Another rank may make `journal` between any two of these looks, so its absence is asked for first. */
static bool is_unused(const char *folder)
{
    char name[NAME_MAX + 1];
    return !exists(folder, "traces.otf2") && !exists(folder, "traces.def") && !exists(folder, "traces") &&
           (!exists(folder, "journal") || (exists(folder, "journal/.") && !find_entry(folder, "journal", "*", name)));
}

/* The ranks of a job may differ in program and date, so they look for the id. The lock lets only one of them not
 * find it. Without the lock the job might get two folders, which `commtrace convert` can join. */
static bool choose_default(const struct ct_job *job, const char *program, const char *base, char *path)
{
    char plain[48];
    char date[16];
    char slurm[CT_SLURM_NAME_SIZE];
    char pattern[32];
    char name[NAME_MAX + 1];
    time_t now = time(NULL);
    ct_file_name_after(program, sizeof plain, plain);
    strftime(date, sizeof date, "%Y%m%d", gmtime_r(&now, &(struct tm){0}));
    bool in_slurm = ct_slurm_name(&job->slurm, slurm);
    snprintf(pattern, sizeof pattern, DEFAULT_PREFIX "*-%08" PRIx32, (uint32_t)job->family);
    snprintf(name, sizeof name, DEFAULT_PREFIX "%s-%s%s%s-%08" PRIx32, plain, date, in_slurm ? "-job" : "",
             in_slurm ? slurm : "", (uint32_t)job->family);

    if (!exists(base, name)) {
        int fd = open(base, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        for (int i = 0; i < RETRIES && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; i++)
            usleep(RETRY_MICROSECONDS);
        if (!find_entry(base, "", pattern, name))
            make_folder(base, name);
        if (fd >= 0)
            close(fd);
    }
    return ct_file_path(path, "%s/%s", base, name);
}

static bool choose_named(const char *named, const char *base, char *path)
{
    bool fits = named[0] == '/' ? ct_file_path(path, "%s", named) : ct_file_path(path, "%s/%s", base, named);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    return fits;
}

static enum ct_attempt_verdict try_run(const char *output, int number, bool may_found, const struct ct_job *job,
                                       struct ct_folder *folder)
{
    const char *path = folder->path;
    *folder = (struct ct_folder){0};
    if (!ct_runs_folder(output, number, folder->path))
        return CT_ATTEMPT_FAILED;
    if (!may_found || !is_unused(path))
        return ct_attempt_join(path, job, &folder->attempt);
    if (!make_folder(path, "") || !make_folder(path, "journal") || !make_folder(path, CT_CLAIMS))
        return CT_ATTEMPT_FAILED;
    return ct_attempt_found(path, job, &folder->attempt);
}

/* Looks for the job's newest attempt, from the newest run back. If that is over, or there is none, the job goes behind
 * the newest run, even where a user has deleted an earlier one: a higher number always means a later start. */
bool ct_folder_claim(const struct ct_job *job, const char *program, const char *base, struct ct_folder *folder,
                     struct ct_error *error)
{
    char output[PATH_MAX];
    const char *named = ct_options()->dir;
    *folder = (struct ct_folder){0};
    if (!(named[0] != '\0' ? choose_named(named, base, output) : choose_default(job, program, base, output)))
        return ct_error_set(error, errno, "cannot name the output folder");

    int newest = ct_runs_newest(output);
    enum ct_attempt_verdict verdict = CT_ATTEMPT_OTHER_JOB;
    for (int number = newest; number >= 1 && number > newest - MAX_TRIES && verdict == CT_ATTEMPT_OTHER_JOB; number--)
        verdict = try_run(output, number, number == newest, job, folder);
    for (int number = newest + 1; verdict != CT_ATTEMPT_JOINED && verdict != CT_ATTEMPT_FAILED; number++) {
        if (number > newest + MAX_TRIES)
            return ct_error_set(error, 0, "%s has no room for another run", output);
        verdict = try_run(output, number, true, job, folder);
    }
    return verdict == CT_ATTEMPT_JOINED || ct_error_set(error, errno, "cannot write to %s", folder->path);
}

bool ct_folder_name_journal(const struct ct_folder *folder, const char *host, char *stem, struct ct_error *error)
{
    char name[sizeof "journal/" + CT_HOST_FOLDER_SIZE] = "journal/";
    ct_journals_name_host(host, name + strlen(name));
    if (make_folder(folder->path, name) &&
        ct_file_path(stem, "%s/%s/%d-%016" PRIx64, folder->path, name, getpid(), ct_process_random()))
        return true;
    return ct_error_set(error, errno, "cannot write to %s", folder->path);
}

static void each_run_in(const char *output, void (*visit)(const char *folder))
{
    char folder[PATH_MAX];
    int newest = ct_runs_newest(output);
    for (int number = newest > MAX_TRIES ? newest - MAX_TRIES : 1; number <= newest; number++) {
        if (ct_runs_folder(output, number, folder))
            visit(folder);
    }
}

void ct_folder_each_run(const char *base, void (*visit)(const char *folder))
{
    char output[PATH_MAX];
    if (ct_options()->dir[0] != '\0') {
        if (choose_named(ct_options()->dir, base, output))
            each_run_in(output, visit);
        return;
    }
    DIR *entries = opendir(base);
    for (const char *name; (name = next_match(entries, DEFAULT_PREFIX "*")) != NULL;) {
        if (ct_file_path(output, "%s/%s", base, name))
            each_run_in(output, visit);
    }
    if (entries != NULL)
        closedir(entries);
}
