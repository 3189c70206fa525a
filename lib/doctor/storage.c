/* Says whether the output folder and shared memory would do. It leaves nothing in either. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/doctor/doctor.h"
#include "lib/journal/spool.h"
#include "lib/table/units.h"

#define LITTLE_ROOM (1ULL << 30)
#define FEW_PROCESSES 8 /* one for each GPU of a common node */

struct room {
    uint64_t bytes;
    bool is_memory;
};

/* Makes a file, since permissions do not show a read-only export or a used-up quota of files. Sets errno. */
static bool measure(const char *folder, struct room *room)
{
    char path[PATH_MAX];
    int fd = ct_file_path(path, "%s/.commtrace-doctor-XXXXXX", folder) ? mkstemp(path) : -1;
    if (fd < 0)
        return false;
    struct statfs status = {0};
    fstatfs(fd, &status);
    close(fd);
    unlink(path);
    /* A file system without a limit counts no blocks. */
    *room = (struct room){status.f_blocks == 0 ? UINT64_MAX : (uint64_t)status.f_bavail * (uint64_t)status.f_bsize,
                          status.f_type == TMPFS_MAGIC};
    return true;
}

static uint64_t file_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

static bool holds(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return ct_file_path(path, "%s/%s", folder, name) && access(path, F_OK) == 0;
}

static void say_room(const char *folder, struct room room)
{
    if (room.bytes < LITTLE_ROOM) {
        ct_doctor_say(room.bytes == 0 ? CT_GRADE_PROBLEM : CT_GRADE_WARNING, "output",
                      "%s has %s free, and the trace ends when that is used", folder, ct_figure_bytes(room.bytes).text);
        ct_doctor_advise("Choose another folder with -o or COMMTRACE_DIR, or bound the trace with COMMTRACE_KEEP.");
    } else if (room.bytes == UINT64_MAX) {
        ct_doctor_say(CT_GRADE_OK, "output", "%s can be written", folder);
    } else {
        ct_doctor_say(CT_GRADE_OK, "output", "%s can be written, and has %s free", folder,
                      ct_figure_bytes(room.bytes).text);
    }
    if (room.is_memory)
        ct_doctor_say(CT_GRADE_NOTE, "output", "it is in this host's memory, which the trace takes from the job");
    if (file_size_limit() != UINT64_MAX) {
        ct_doctor_say(CT_GRADE_WARNING, "output", "files are limited to %s, and a process's journal ends there",
                      ct_figure_bytes(file_size_limit()).text);
        ct_doctor_advise("Run `ulimit -f unlimited`.");
    }
}

void ct_doctor_check_output(void)
{
    const char *named = ct_options()->dir;
    char folder[PATH_MAX];
    bool fits = true;
    if (named[0] == '\0')
        fits = getcwd(folder, sizeof folder) != NULL;
    else
        fits = ct_file_path(folder, "%s", named);

    /* A run makes the folders that are missing. */
    char copy[PATH_MAX];
    char *parent = strcpy(copy, fits ? folder : ".");
    while (lstat(parent, &(struct stat){0}) != 0 && errno == ENOENT && strcmp(parent, ".") != 0)
        parent = dirname(parent);
    struct room room;
    if (!fits || !measure(parent, &room)) {
        ct_doctor_say(CT_GRADE_PROBLEM, "output", "cannot write in %s: %s",
                      fits               ? parent
                      : named[0] != '\0' ? "COMMTRACE_DIR"
                                         : "the working folder",
                      strerror(fits || named[0] == '\0' ? errno : ENAMETOOLONG));
        ct_doctor_advise("Choose another folder with -o or COMMTRACE_DIR.");
        return;
    }
    say_room(folder, room);
    if (named[0] != '\0' && (holds(folder, "journal") || holds(folder, "traces.otf2")))
        ct_doctor_say(CT_GRADE_NOTE, "output", "it holds a run already, so the next gets a subfolder such as run-2");
}

void ct_doctor_check_spool(void)
{
    static const char *const loss = "a crash may cost the last second of the trace";
    uint64_t each = ct_options()->spool + 2 * sizeof(struct ct_chunk); /* with its header, and one thread */
    struct room room;
    if (!measure(CT_SPOOL_FOLDER, &room)) {
        ct_doctor_say(CT_GRADE_WARNING, "memory", "cannot write in " CT_SPOOL_FOLDER " (%s), so %s", strerror(errno),
                      loss);
        ct_doctor_advise("Give the job a writable " CT_SPOOL_FOLDER ".");
    } else if (file_size_limit() < each) {
        ct_doctor_say(CT_GRADE_WARNING, "memory", "the limit on files is below the %s of a spool, so %s",
                      ct_figure_bytes(each).text, loss);
        ct_doctor_advise("Run `ulimit -f unlimited`.");
    } else if (room.bytes / each < FEW_PROCESSES) {
        ct_doctor_say(CT_GRADE_WARNING, "memory",
                      CT_SPOOL_FOLDER " has room for %u processes at %s each; in any more, %s",
                      (unsigned)(room.bytes / each), ct_figure_bytes(each).text, loss);
        ct_doctor_advise("Enlarge it (docker run --shm-size=1g), or set COMMTRACE_SPOOL=512K.");
    } else {
        ct_doctor_say(CT_GRADE_OK, "memory", CT_SPOOL_FOLDER " has %s free, and each process takes %s",
                      room.bytes == UINT64_MAX ? "all memory" : ct_figure_bytes(room.bytes).text,
                      ct_figure_bytes(each).text);
    }
}
