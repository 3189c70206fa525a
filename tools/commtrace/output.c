#include "tools/commtrace/output.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"

int ct_destination_check_name(const struct ct_command *command, const char *flag, const char *path)
{
    struct stat status;
    if (fnmatch("*.@(otf2|def|evt|ctj)", path, FNM_EXTMATCH) == 0)
        return ct_command_misuse(command, "%s names the file to write, and %s looks like part of a trace", flag, path);
    if (strncmp(path, "--", 2) == 0 || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return ct_command_misuse(command, "%s needs the name of a file to write, not %s", flag, path);
    return CT_EXIT_OK;
}

static mode_t mode_like_journals(const struct ct_trace *trace)
{
    char journal[PATH_MAX];
    struct stat status;
    snprintf(journal, sizeof journal, "%s/journal", ct_trace_info(trace)->folder);
    return 0600 | (stat(journal, &status) == 0 ? status.st_mode & 0066 : 0);
}

FILE *ct_destination_open(const char *path, const struct ct_trace *trace, struct ct_error *error)
{
    if (strcmp(path, "-") == 0)
        return stdout;

    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode_like_journals(trace));
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        ct_error_set(error, errno, "cannot create %s", path);
    return out;
}

bool ct_destination_close(FILE *out)
{
    bool failed = ferror(out);
    return (out == stdout ? fflush(out) : fclose(out)) == 0 && !failed;
}

static const char *_Atomic open_part;

static void remove_part_and_end(int number)
{
    const char *path = open_part;
    if (path != NULL)
        unlink(path);
    raise(number);
}

static void remove_if_interrupted(const struct ct_part_file *part)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM, SIGXCPU, SIGXFSZ};
    open_part = part->path;
    for (size_t i = 0; i < CT_LENGTH(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(endings[i], &(struct sigaction){.sa_handler = remove_part_and_end, .sa_flags = SA_RESETHAND},
                      NULL);
    }
}

bool ct_part_file_open(const char *path, const struct ct_trace *trace, struct ct_part_file *part,
                       struct ct_error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return ct_error_set(error, 0, "cannot write to %s, which is no ordinary file", path);
    /* A link stays one. And with "./" before it, no library takes a name such as "file:x" for an address. */
    bool is_named = exists ? access(path, W_OK) == 0 && realpath(path, part->final_path) != NULL
                           : ct_file_path(part->final_path, "%s%s", path[0] == '/' ? "" : "./", path);
    if (!is_named || !ct_file_path(part->path, "%s.%d.part", part->final_path, (int)getpid()))
        return ct_error_set(error, errno, "cannot create %s", path);
    mode_t mode = mode_like_journals(trace) & (exists ? status.st_mode | 0600 : 0666);
    part->fd = open(part->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (part->fd < 0)
        return ct_error_set(error, errno, "cannot create %s", path);
    remove_if_interrupted(part);
    return true;
}

bool ct_part_file_keep(struct ct_part_file *part, struct ct_error *error)
{
    bool is_kept = fsync(part->fd) == 0 && rename(part->path, part->final_path) == 0;
    if (!is_kept)
        ct_error_set(error, errno, "cannot write %s", part->final_path);
    ct_part_file_discard(part);
    return is_kept;
}

void ct_part_file_discard(struct ct_part_file *part)
{
    close(part->fd);
    unlink(part->path);
    open_part = NULL;
}
