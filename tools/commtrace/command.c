#include "tools/commtrace/command.h"

#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/window.h"
#include "lib/otf2/import/import.h"
#include "lib/run/owner.h"
#include "lib/run/runs.h"

#define PROGRESS_DELAY_NS 1000000000U
#define PROGRESS_PERIOD_NS 100000000U

#define MOST_THREADS 4096

struct ct_command_team ct_command_team;
static bool progress_is_shown;

static void clear_progress(void)
{
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

/* A ct_progress_fn: a line on standard error if that is a terminal, once a phase has taken a second. */
static void show_progress(const char *phase, uint64_t done, uint64_t total)
{
    static uint64_t due;
    uint64_t now = ct_clock_monotonic_ns();
    if (due == 0)
        due = now + PROGRESS_DELAY_NS;
    if (done >= total) {
        clear_progress();
    } else if (now >= due && isatty(STDERR_FILENO)) {
        fprintf(stderr, "\rcommtrace: %s, %.0f%%\033[K", phase, 100.0 * (double)done / (double)total);
        progress_is_shown = true;
        due = now + PROGRESS_PERIOD_NS;
    }
}

void ct_command_print_help(const struct ct_command *command, FILE *out)
{
    fputs(command->help, out);
    if (command->print_more_help != NULL)
        command->print_more_help(out);
}

/* The hyphens and dashes from U+2010 to U+2015, and the minus sign. */
static bool is_typographic_dash(const char *text)
{
    return (strncmp(text, "\u2010", 3) >= 0 && strncmp(text, "\u2015", 3) <= 0 && strnlen(text, 3) == 3) ||
           strncmp(text, "\u2212", 3) == 0;
}

char *ct_command_retype_dashes(char *word)
{
    const char *name = word;
    while (*name == '-' || is_typographic_dash(name))
        name += *name == '-' ? 1 : 3;
    if (name == word + strspn(word, "-") || (*name != '\0' && !isalpha((unsigned char)*name)) ||
        access(word, F_OK) == 0)
        return word;
    bool is_short = *name != '\0' && !isalpha((unsigned char)name[1]);
    char *flag = NULL; /* lives as long as the other arguments */
    return asprintf(&flag, "%s%s", is_short ? "-" : "--", name) < 0 ? word : flag;
}

/* Returns "~/x" or "--output=~/x" with the home folder written out, and any other word as it is. */
static char *expand_home(char *word)
{
    const char *equals = strncmp(word, "--", 2) == 0 ? strchr(word, '=') : NULL;
    const char *value = equals != NULL ? equals + 1 : word;
    char *path = ct_file_expand_home(value);
    char *expanded = NULL; /* lives as long as the other arguments */
    bool is_expanded = path != NULL && asprintf(&expanded, "%.*s%s", (int)(value - word), word, path) >= 0;
    free(path);
    return is_expanded ? expanded : word;
}

bool ct_command_asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

bool ct_command_prepare(const struct ct_command *command, int argc, char **argv)
{
    for (int i = 1; !command->takes_program && i < argc && strcmp(argv[i - 1], "--") != 0; i++) {
        argv[i] = expand_home(ct_command_retype_dashes(argv[i]));
        if (ct_command_asks_for_help(argv[i])) {
            ct_command_print_help(command, stdout);
            return true;
        }
    }
    return false;
}

int ct_command_read_jobs(const struct ct_command *command, const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end[strspn(end, " \t")] != '\0' || number < 1 || number > MOST_THREADS)
        return ct_command_misuse(command, "--jobs takes a number from 1 to %d, not \"%s\"", MOST_THREADS, text);
    ct_command_team.thread_count = (unsigned)number;
    return CT_EXIT_OK;
}

int ct_command_read_patience(const struct ct_command *command, const char *text, int64_t *patience)
{
    struct ct_window time;
    struct ct_error error;
    if (!ct_window_parse(text, NULL, &time, &error) || time.begin <= 0 || time.begin >= INT64_MAX / 2)
        return ct_command_misuse(command, "--patience takes a time above 0, such as 30s or 5min, not '%s'", text);
    *patience = time.begin;
    return CT_EXIT_OK;
}

bool ct_command_leads(void)
{
    return ct_command_team.tasks == NULL || ct_command_team.tasks->self == 0;
}

int ct_command_fail(const struct ct_error *error)
{
    clear_progress();
    ct_log("%s", error->message);
    return CT_EXIT_FAILURE;
}

int ct_command_misuse(const struct ct_command *command, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ct_log("%s (see `commtrace %s --help`)", message, command->name);
    return CT_EXIT_USAGE;
}

int ct_command_bad_flag(const struct ct_command *command, int result, char **argv)
{
    const char *flag = argv[optind - 1];
    if (result == ':')
        return ct_command_misuse(command, "%s needs a value", flag);
    if (strncmp(flag, "--", 2) != 0 && optopt != 0)
        return ct_command_misuse(command, "%s has no option -%c", command->name, optopt);
    int length = (int)strcspn(flag, "=");
    if (optopt != 0 && flag[length] == '=')
        return ct_command_misuse(command, "%.*s takes no value", length, flag);
    return ct_command_misuse(command, "%s has no option %.*s", command->name, length, flag);
}

static void announce(const char *notice, FILE *out)
{
    char line[sizeof((struct ct_run_choice *)NULL)->notice];
    ct_text_clean(notice, strlen(notice), sizeof line, line);
    if (out == stderr)
        ct_log("%s", notice);
    else
        fprintf(out, "%s\n", line);
}

/* Returns the folder of the run that an argument means, on the heap. Where there are several runs, a line on `notices`
 * says which this is. That is stdout for a text that people read, else stderr, or NULL for no line. */
static char *choose_run(const char *given, FILE *notices)
{
    struct ct_run_choice choice;
    ct_runs_choose(given, &choice);
    if (choice.notice[0] != '\0' && notices != NULL)
        announce(choice.notice, notices);
    return strdup(choice.folder);
}

int ct_command_choose_runs(const struct ct_command *command, int argc, char **argv, FILE *notices)
{
    if (optind >= argc)
        return ct_command_misuse(command, "%s needs the output folder of a traced run", command->name);
    for (int i = optind; i < argc; i++)
        argv[i] = choose_run(argv[i], ct_command_leads() ? notices : NULL);
    return CT_EXIT_OK;
}

int ct_command_open_runs(const struct ct_command *command, int argc, char **argv, struct ct_skip skip,
                         struct ct_trace **trace)
{
    struct ct_trace_options options = {show_progress, ct_command_team.thread_count, ct_command_team.tasks, skip};
    struct ct_error error;
    char anchor[PATH_MAX];
    if (command->reads_archives && argc == optind + 1 && options.tasks == NULL &&
        ct_otf2_find_lone_archive(argv[optind], anchor)) {
        options.skip = (struct ct_skip){0}; /* An archive has no checkpoints. */
        return ct_otf2_import(anchor, &options, trace, &error) ? CT_EXIT_OK : ct_command_fail(&error);
    }
    if (!ct_trace_open((const char *const *)argv + optind, (size_t)(argc - optind), &options, trace, &error))
        return ct_command_fail(&error);
    ct_owner_sweep();
    return CT_EXIT_OK;
}

int ct_command_open_trace(const struct ct_command *command, int argc, char **argv, FILE *notices,
                          struct ct_trace **trace)
{
    int status = ct_command_choose_runs(command, argc, argv, notices);
    return status == CT_EXIT_OK ? ct_command_open_runs(command, argc, argv, (struct ct_skip){0}, trace) : status;
}
