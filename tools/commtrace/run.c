/* commtrace run: starts a command under the preload, outlives it, and converts what it recorded. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/run/converter.h"
#include "lib/run/job.h"
#include "lib/run/owner.h"
#include "tools/commtrace/command.h"
#include "tools/commtrace/forward.h"
#include "tools/commtrace/install.h"
#include "tools/commtrace/settings.h"

/* As a shell reports them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

static char self[PATH_MAX];

static void complain(const char *message)
{
    ct_command_misuse(&ct_command_run, "%s", message);
}

/* Goes first, so that another tool's wrappers, which call the library by other names, are inside ours. */
static bool set_preload(struct ct_error *error)
{
    char library[PATH_MAX];
    if (!ct_install_find_preload(library, error))
        return false;
    /* Another copy of this library, as an older `export LD_PRELOAD` leaves, would record beside ours. */
    char *others = strdup(getenv("LD_PRELOAD") != NULL ? getenv("LD_PRELOAD") : "");
    char *list = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&list, &size);
    fputs(library, text);
    for (char *rest = others, *other; (other = strtok_r(rest, " :", &rest)) != NULL;) {
        if (strcmp(basename(other), basename(library)) != 0)
            fprintf(text, ":%s", other);
    }
    fclose(text);
    setenv("LD_PRELOAD", list, 1);
    free(list);
    free(others);
    return true;
}

/* The preload gives AddressSanitizer this as a default (lib/run/sanitizer.c), but a program may have defaults of its
 * own. Later options win, so the user's come last. */
static void allow_preload_under_asan(void)
{
    const char *own = getenv("ASAN_OPTIONS");
    char *options = NULL;
    if (asprintf(&options, "verify_asan_link_order=0%s%s", own != NULL ? ":" : "", own != NULL ? own : "") >= 0)
        setenv("ASAN_OPTIONS", options, 1);
    free(options);
}

/* Passes on the signals that are sent to this process alone. Those from the terminal reach the command anyway, and
 * mpirun takes a second one as an order to leave its ranks behind. */
static int supervise(pid_t pid, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
            kill(pid, signal.si_signo);
    }
    return status;
}

/* Returns an errno value. */
static int run_to_its_end(char **command, int *status)
{
    static const int passed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t previous;
    sigemptyset(&signals);
    for (size_t i = 0; i < CT_LENGTH(passed); i++)
        sigaddset(&signals, passed[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &previous);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &previous);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid = 0;
    int code = posix_spawnp(&pid, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (code == 0)
        *status = supervise(pid, &signals);
    return code;
}

static const char *advise_on_start(const char *program, int code)
{
    bool exists = access(program, F_OK) == 0;
    if (code == ENOENT && exists && strchr(program, '/') == NULL)
        return "write ./ before a program in this folder";
    if (!exists && strchr(program, '=') != NULL)
        return "set variables before `commtrace`";
    if (!exists && strchr(program, ' ') != NULL)
        return "leave out the quotes around the command";
    if (!exists)
        return "check its name and PATH";
    return code == EACCES ? "make it executable, or name its interpreter first"
                          : "`commtrace doctor PROGRAM` tells why";
}

static void convert(const char *folder)
{
    ct_converter_run(self, folder);
}

static int run(int argc, char **argv)
{
    int status = ct_settings_read_flags(&ct_command_run, argc, argv);
    if (status != CT_SETTINGS_GO_ON)
        return status;
    if (optind >= argc)
        return ct_command_misuse(&ct_command_run, "run needs a command, such as: mpirun -n 4 ./app");
    if (ct_options_check_environment(complain) != 0)
        return CT_EXIT_USAGE;
    struct ct_error error;
    if (!ct_install_find_self(self, &error) || !set_preload(&error))
        return ct_command_fail(&error);
    allow_preload_under_asan();
    ct_owner_begin(CT_OWNER_LAUNCHER);
    unsetenv(CT_JOB_VARIABLE); /* the command may be a script of several jobs */

    char **command = ct_forward_environment(argc - optind, argv + optind);
    int code = run_to_its_end(command, &status);
    arrfree(command);
    if (code != 0) {
        ct_log("cannot run %s: %s; %s", argv[optind], strerror(code), advise_on_start(argv[optind], code));
        return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    /* As one rank among others (srun commtrace run ...), it cannot speak for the job. */
    if (ct_owner_end(convert) == 0 && !ct_options()->quiet && !ct_job_has_launcher())
        ct_log("no process left a journal here; if one should have, `commtrace doctor PROGRAM` tells why not");
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

const struct ct_command ct_command_run = {
    .name = "run",
    .summary = "trace a command, and write its OTF2 archive when it ends",
    .help = "Usage: commtrace run [-o DIR] [SETTING...] [--] COMMAND [ARGUMENT...]\n\n"
            "Runs COMMAND with libcommtrace.so preloaded, here and in the ranks that it starts on other hosts, and\n"
            "writes the OTF2 archive when it ends, however it ends. Exits with the status of COMMAND.\n\n"
            "Options:\n"
            "  -o, --output DIR   the output folder; the same as --dir\n\n"
            "Examples:\n"
            "  commtrace run -o trace -- mpirun -n 4 ./app\n"
            "  commtrace run --libraries nccl,nvtx -- torchrun --nproc-per-node 8 train.py\n"
            "  commtrace run --keep 64M -- srun ./app\n",
    .print_more_help = ct_settings_print_help,
    .takes_program = true,
    .run = run,
};
