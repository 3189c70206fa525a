#include "lib/run/converter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/run/claims.h"
#include "lib/run/ending.h"
#include "lib/run/journals.h"
#include "lib/run/runs.h"

#define HANDLED "conversion-handled"

void ct_converter_suggest(const char *program, const char *folder, const char *reason)
{
    char name[PATH_MAX];
    char quoted_program[PATH_MAX];
    char quoted_folder[PATH_MAX];
    ct_text_quote(program, sizeof quoted_program, quoted_program);
    ct_runs_name(folder, name);
    ct_text_quote(name, sizeof quoted_folder, quoted_folder);
    ct_log("%s: %s convert %s", reason, quoted_program, quoted_folder);
}

/* Returns an errno value. */
static int spawn(const char *program, const char *folder, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, ct_ending_stop_signals());
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    /* The folder alone would mean its newest run, and another may have begun in it. */
    char archive[PATH_MAX + 16];
    snprintf(archive, sizeof archive, "%s/traces.otf2", folder);
    char **environment = ct_process_environment_without_preload();
    char *arguments[] = {(char *)program, "convert", "--after-run", archive, NULL};
    int code = environment != NULL ? posix_spawnp(pid, program, &actions, &attributes, arguments, environment) : ENOMEM;
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* False if it was stopped. */
static bool convert(const char *program, const char *folder)
{
    ct_ending_take_signals();
    if (ct_ending_is_stopped())
        return false;
    pid_t pid = 0;
    int code = spawn(program, folder, &pid);
    if (code == 0)
        return ct_ending_wait_for(pid);
    struct ct_error error;
    char reason[sizeof error.message + 64];
    ct_error_set(&error, code, "cannot start the converter");
    snprintf(reason, sizeof reason, "%s; where it is installed, run", error.message);
    ct_converter_suggest(program, folder, reason);
    return true;
}

void ct_converter_run(const char *program, const char *folder)
{
    const struct ct_options *options = ct_options();
    if (options->convert == CT_CONVERT_OFF) {
        if (!options->quiet)
            ct_converter_suggest(program, folder, "the journals are written; for an OTF2 archive, run");
    } else if (options->convert == CT_CONVERT_AUTO && ct_journals_are_large(folder)) {
        ct_converter_suggest(program, folder, "this run is too large to convert in passing; run");
    } else if (!convert(program, folder)) {
        ct_converter_suggest(program, folder, "the converter was stopped; to try again, run");
        return;
    }
    ct_claims_mark(folder, HANDLED);
}

bool ct_converter_has_run(const char *folder)
{
    return ct_claims_has(folder, HANDLED);
}
