#include "tools/commtrace/output.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

int ct_destination_check_name(const struct ct_command *command, const char *flag, const char *path)
{
    struct stat status;
    if (fnmatch("*.@(otf2|def|evt|ctj)", path, FNM_EXTMATCH) == 0)
        return ct_command_misuse(command, "%s names the file to write, and %s looks like part of a trace", flag, path);
    if (strncmp(path, "--", 2) == 0 || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return ct_command_misuse(command, "%s needs the name of a file to write, not %s", flag, path);
    return CT_EXIT_OK;
}

FILE *ct_destination_open(const char *path, const struct ct_trace *trace, struct ct_error *error)
{
    if (strcmp(path, "-") == 0)
        return stdout;

    char journal[PATH_MAX];
    struct stat status;
    snprintf(journal, sizeof journal, "%s/journal", ct_trace_info(trace)->folder);
    mode_t mode = 0600 | (stat(journal, &status) == 0 ? status.st_mode & 0066 : 0);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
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
