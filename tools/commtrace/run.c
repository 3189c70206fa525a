/* commtrace run: starts a command under the preload, outlives it, and converts what it recorded. */
#include <ctype.h>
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
#include "lib/base/parse.h"
#include "lib/run/converter.h"
#include "lib/run/job.h"
#include "lib/run/owner.h"
#include "tools/commtrace/command.h"
#include "tools/commtrace/forward.h"
#include "tools/commtrace/install.h"

#define FIRST_SETTING 256
#define MAX_SETTINGS 64
#define FLAG_SIZE 48

/* As a shell reports them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

static char self[PATH_MAX];

static void name_flag(const struct ct_option *setting, char flag[FLAG_SIZE])
{
    snprintf(flag, FLAG_SIZE, "%s", setting->name + strlen("COMMTRACE_"));
    for (char *letter = flag; *letter != '\0'; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower(*letter));
}

static void print_settings(FILE *out)
{
    fputs("\nSettings:\n", out);
    for (const struct ct_option *setting = ct_option_table; setting != ct_option_table + ct_option_count; setting++) {
        char flag[FLAG_SIZE];
        name_flag(setting, flag);
        fprintf(out, setting->is_switch ? "  --%s[=%s]" : "  --%s %s", flag, setting->words);
        fprintf(out, ", %s\n      %s", setting->name, setting->help);
        if (setting->fallback[0] != '\0')
            fprintf(out, " Default: %s.", setting->fallback);
        fputc('\n', out);
    }
}

/* Puts each flag into the environment. Returns an exit status, or -1 to go on. */
static int read_flags(int argc, char **argv)
{
    char names[MAX_SETTINGS][FLAG_SIZE];
    struct option flags[MAX_SETTINGS + 3] = {{"help", no_argument, NULL, 'h'},
                                             {"output", required_argument, NULL, 'o'}};
    for (size_t i = 0; i < ct_option_count && i < MAX_SETTINGS; i++) {
        name_flag(&ct_option_table[i], names[i]);
        int argument = ct_option_table[i].is_switch ? optional_argument : required_argument;
        flags[i + 2] = (struct option){names[i], argument, NULL, FIRST_SETTING + (int)i};
    }
    for (int flag = 0; (flag = getopt_long(argc, argv, "+:ho:", flags, NULL)) != -1;) {
        if (flag == 'h') {
            ct_command_print_help(&ct_command_run);
            return CT_EXIT_OK;
        }
        if (flag != 'o' && flag < FIRST_SETTING)
            return ct_command_bad_flag(&ct_command_run, flag, argv);
        const char *value = optarg != NULL ? optarg : "on";
        /* "--quiet off" means what it says, although a value after a switch is optional. */
        if (optarg == NULL && optind + 1 < argc && ct_parse_switch(argv[optind], &(bool){false}))
            value = argv[optind++];
        setenv(flag == 'o' ? "COMMTRACE_DIR" : ct_option_table[flag - FIRST_SETTING].name, value, 1);
    }
    return optind < argc ? -1 : ct_command_misuse(&ct_command_run, "run needs a command, such as: mpirun -n 4 ./app");
}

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
    if (strpbrk(library, " :") != NULL)
        return ct_error_set(error, 0, "cannot preload %s: the loader takes no path with a blank or a colon; move it",
                            library);
    const char *others = getenv("LD_PRELOAD");
    char *list = NULL;
    if (others != NULL && strstr(others, library) != NULL)
        return true;
    bool alone = others == NULL || others[0] == '\0';
    if (asprintf(&list, "%s%s%s", library, alone ? "" : ":", alone ? "" : others) < 0)
        return ct_error_set(error, ENOMEM, "cannot set LD_PRELOAD");
    setenv("LD_PRELOAD", list, 1);
    free(list);
    return true;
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

static void convert(const char *folder)
{
    ct_converter_run(self, folder);
}

static int run(int argc, char **argv)
{
    int status = read_flags(argc, argv);
    if (status >= 0)
        return status;
    if (ct_options_check_environment(complain) != 0)
        return CT_EXIT_USAGE;
    struct ct_error error;
    if (!ct_install_find_self(self, &error) || !set_preload(&error))
        return ct_command_fail(&error);
    /* As one rank among others (srun commtrace run ...), it leaves converting to the last of them. */
    bool is_rank = ct_job_has_launcher() && ct_owner_role(argc - optind, argv + optind) != CT_ROLE_LAUNCHER;
    if (!is_rank)
        ct_owner_begin(CT_ROLE_LAUNCHER);
    unsetenv(CT_JOB_VARIABLE); /* the command may be a script of several jobs */

    char **command = ct_forward_environment(argc - optind, argv + optind);
    int code = run_to_its_end(command, &status);
    arrfree(command);
    if (code != 0) {
        ct_log("cannot run %s: %s", argv[optind], strerror(code));
        return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    if (!is_rank && ct_owner_end(convert) == 0 && !ct_options()->quiet)
        ct_log("no process on this host left a journal; if one should have, `commtrace doctor PROGRAM` tells why not");
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

const struct ct_command ct_command_run = {
    .name = "run",
    .summary = "Trace a command, and convert its journals when it ends",
    .help = "Usage: commtrace run [-o DIR] [SETTING...] [--] COMMAND [ARGUMENT...]\n\n"
            "Runs COMMAND with libcommtrace.so preloaded, here and in the ranks that it starts on other hosts, and\n"
            "writes the OTF2 archive when it ends, however it ends. Exits with the status of COMMAND.\n\n"
            "Options:\n"
            "  -o, --output DIR   The same as --dir.\n\n"
            "Examples:\n"
            "  commtrace run -o trace -- mpirun -n 4 ./app\n"
            "  commtrace run --libraries nccl,nvtx -- torchrun --nproc-per-node 8 train.py\n"
            "  commtrace run --keep 64M -- srun ./app\n",
    .print_more_help = print_settings,
    .run = run,
};
