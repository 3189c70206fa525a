/* commtrace convert: journals to an OTF2 archive, and the message that closes a traced run. */
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"
#include "lib/otf2/convert.h"
#include "lib/run/runs.h"
#include "tools/commtrace/command.h"

#define MOST_WARNINGS_SHOWN 5

enum {
    FLAG_DETAILS = UCHAR_MAX + 1,
    FLAG_NCCL_AS,
    FLAG_INTER_COMMS,
    FLAG_AFTER_RUN,
};

struct manner {
    bool quiet, after_run;
};

static int parse_flags(int argc, char **argv, struct ct_otf2_options *options, struct manner *manner)
{
    static const struct option flags[] = {
        {"output", required_argument, NULL, 'o'},
        {"jobs", required_argument, NULL, 'j'},
        {"quiet", no_argument, NULL, 'q'},
        {"details", no_argument, NULL, FLAG_DETAILS},
        {"nccl-as", required_argument, NULL, FLAG_NCCL_AS},
        {"inter-comms", no_argument, NULL, FLAG_INTER_COMMS},
        {"after-run", no_argument, NULL, FLAG_AFTER_RUN},
        {0},
    };
    const struct ct_command *command = &ct_command_convert;
    for (int flag, choice; (flag = getopt_long(argc, argv, ":o:j:q", flags, NULL)) != -1;) {
        switch (flag) {
        case 'o':
            if (*optarg == '\0')
                return ct_command_misuse(command, "--output needs the name of a folder");
            options->folder = optarg;
            break;
        case 'j':
            if (ct_command_read_jobs(command, optarg) != CT_EXIT_OK)
                return CT_EXIT_USAGE;
            break;
        case 'q':
            manner->quiet = true;
            break;
        case FLAG_AFTER_RUN:
            manner->after_run = true;
            break;
        case FLAG_DETAILS:
            options->details = true;
            break;
        case FLAG_NCCL_AS:
            if (!ct_parse_choice(optarg, "cuda|mpi", &choice))
                return ct_command_misuse(command, "--nccl-as takes cuda or mpi, not \"%s\"", optarg);
            options->nccl_as_mpi = choice == 1;
            break;
        case FLAG_INTER_COMMS:
            options->inter_comms = true;
            break;
        default:
            return ct_command_bad_flag(command, flag, argv);
        }
    }
    return CT_EXIT_OK;
}

static void set_limits(void)
{
    /* Each busy location of the processes in hand holds a file open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    signal(SIGXFSZ, SIG_IGN);
}

static void print_warnings(const struct ct_otf2_summary *summary, size_t first)
{
    size_t count = arrlenu(summary->warnings) - first;
    for (size_t i = 0; i < count && i < MOST_WARNINGS_SHOWN; i++)
        ct_log("%s", summary->warnings[first + i]);
    if (count > MOST_WARNINGS_SHOWN)
        ct_log("`commtrace report` lists %zu more", count - MOST_WARNINGS_SHOWN);
}

static bool has_ended_badly(const struct ct_trace_info *info)
{
    for (size_t i = 0; i < info->process_count; i++)
        if (info->processes[i].state != CT_PROCESS_EXITED)
            return true;
    return false;
}

static void print_closing(const struct ct_trace_info *info, const struct ct_otf2_options *options,
                          const struct ct_otf2_summary *summary)
{
    char *words = NULL;
    for (size_t i = 0; i < options->path_count; i++) {
        char word[4 * PATH_MAX];
        char name[PATH_MAX];
        ct_runs_name(options->paths[i], name);
        ct_text_quote(name, sizeof word, word);
        arrput(words, ' ');
        memcpy(arraddnptr(words, strlen(word)), word, strlen(word));
    }
    arrput(words, '\0');

    int length = (int)strlen(options->folder);
    while (length > 0 && options->folder[length - 1] == '/')
        length--;
    ct_log("wrote %.*s/" CT_OTF2_ANCHOR " (%zu rank%s, %llu events%s); open it with Vampir or ViTE", length,
           options->folder, info->process_count, info->process_count == 1 ? "" : "s",
           (unsigned long long)summary->event_count, summary->warnings ? ", with the problems above" : "");
    ct_log("to see where the time went: commtrace report%s", words);
    if (has_ended_badly(info))
        ct_log("to see where the ranks stopped: commtrace hang%s", words);
    arrfree(words);
}

static int run(int argc, char **argv)
{
    struct ct_otf2_options options = {.attach = ct_command_team.attach, .fail = ct_command_fail};
    struct manner manner = {.quiet = ct_options()->quiet};
    struct ct_trace *trace = NULL;
    int status = parse_flags(argc, argv, &options, &manner);
    FILE *notices = manner.after_run ? NULL : stderr;
    if (status == CT_EXIT_OK)
        status = ct_command_open_trace(&ct_command_convert, argc, argv, notices, &trace);
    if (status != CT_EXIT_OK)
        return status;
    options.paths = (const char *const *)argv + optind;
    options.path_count = (size_t)(argc - optind);
    options.folder = options.folder ? options.folder : ct_trace_info(trace)->folder;

    set_limits();
    struct ct_otf2_summary summary;
    struct ct_error error;
    if (!ct_otf2_convert(trace, &options, &summary, &error)) {
        status = ct_command_fail(&error);
    } else if (ct_command_leads()) {
        print_warnings(&summary, manner.after_run ? summary.announced_count : 0);
        if (!manner.quiet)
            print_closing(ct_trace_info(trace), &options, &summary);
    }
    ct_otf2_summary_free(&summary);
    ct_trace_close(trace);
    return status;
}

const struct ct_command ct_command_convert = {
    .name = "convert",
    .summary = "write the OTF2 archive of a traced run",
    .help =
        "Usage: commtrace convert DIR... [OPTION...]\n\n"
        "Writes DIR/traces.otf2 from the journals in DIR, for Vampir, ViTE and other OTF2 readers. Several folders\n"
        "are taken as parts of one job. It is safe to repeat, to interrupt, and to use on a running job.\n\n"
        "Options:\n"
        "  -o, --output FOLDER  write the archive there, and not in the first DIR\n"
        "  -j, --jobs N         " CT_JOBS_HELP "  -q, --quiet          report only problems\n"
        "  --after-run          do not repeat the problems that the job itself has just printed\n"
        "  --details            give every call its site in words, and all its arguments; larger and slower\n"
        "  --nccl-as cuda|mpi   NCCL's communicators join streams (cuda, the default) or ranks (mpi)\n"
        "  --inter-comms        write inter-communicators as such, which some readers cannot open\n\n"
        "Examples:\n"
        "  commtrace convert trace\n"
        "  commtrace convert -o merged from-host1 from-host2\n"
        "  mpirun -n 64 commtrace-convert-mpi trace\n",
    .run = run,
};
