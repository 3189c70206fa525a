/* commtrace export: a trace in the format of another viewer. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/export/perfetto/export.h"
#include "tools/commtrace/output.h"

struct request {
    const char *path, *ranks;
    struct ct_window window;
};

enum {
    FLAG_PERFETTO = UCHAR_MAX + 1,
    FLAG_FROM,
    FLAG_TO,
    FLAG_RANKS,
};

static int parse_flags(int argc, char **argv, struct request *request)
{
    static const struct option flags[] = {
        {"perfetto", required_argument, NULL, FLAG_PERFETTO},
        {"from", required_argument, NULL, FLAG_FROM},
        {"to", required_argument, NULL, FLAG_TO},
        {"ranks", required_argument, NULL, FLAG_RANKS},
        {0},
    };
    const struct ct_command *command = &ct_command_export;
    const char *from = NULL;
    const char *to = NULL;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag == FLAG_PERFETTO)
            request->path = optarg;
        else if (flag == FLAG_FROM)
            from = optarg;
        else if (flag == FLAG_TO)
            to = optarg;
        else if (flag == FLAG_RANKS)
            request->ranks = optarg;
        else
            return ct_command_bad_flag(command, flag, argv);
    }
    bool listed;
    struct ct_error error;
    if (*request->path == '\0')
        return ct_command_misuse(command, "export needs --perfetto FILE");
    if (request->ranks && !ct_parse_ranks(request->ranks, 0, &listed))
        return ct_command_misuse(command, "--ranks takes a list such as 0,4-7, not \"%s\"", request->ranks);
    if (!ct_window_parse(from, to, &request->window, &error))
        return ct_command_misuse(command, "%s", error.message);
    return ct_destination_check_name(command, "--perfetto", request->path);
}

static bool write_file(struct ct_trace *trace, const struct request *request, struct ct_error *error)
{
    if (!ct_window_check(request->window, ct_trace_info(trace)->duration, error))
        return false;
    FILE *out = ct_destination_open(request->path, trace, error);
    if (!out)
        return false;
    uint64_t slice_count = ct_perfetto_export(trace, request->window, request->ranks, out);
    if (!ct_destination_close(out))
        return ct_error_set(error, errno, "%s is incomplete (--from, --to and --ranks make it smaller)", request->path);

    size_t warning_count;
    ct_trace_warnings(trace, &warning_count);
    if (warning_count > 0)
        ct_log("the trace has problems, which the export shows on a track of their own");
    if (slice_count == 0)
        ct_log("wrote %s, but nothing happened on those ranks at that time", request->path);
    else
        ct_log("wrote %s (%llu slices); open it at https://ui.perfetto.dev", request->path,
               (unsigned long long)slice_count);
    return true;
}

static int run(int argc, char **argv)
{
    struct request request = {.path = ""};
    struct ct_trace *trace = NULL;
    int status = parse_flags(argc, argv, &request);
    if (status == CT_EXIT_OK)
        status = ct_command_open_trace(&ct_command_export, argc, argv, stderr, &trace);
    if (status != CT_EXIT_OK)
        return status;
    struct ct_error error;
    status = write_file(trace, &request, &error) ? CT_EXIT_OK : ct_command_fail(&error);
    ct_trace_close(trace);
    return status;
}

const struct ct_command ct_command_export = {
    .name = "export",
    .summary = "Write a traced run for the Perfetto viewer.",
    .help =
        "Usage: commtrace export DIR... --perfetto FILE [OPTION...]\n\n"
        "Writes a timeline for https://ui.perfetto.dev, with arrows from each send to its receive and from each\n"
        "call to its GPU work. Of a long run, export a part.\n\n"
        "Options:\n"
        "  --perfetto FILE  the file to write\n" CT_WINDOW_HELP "  --ranks RANKS    only these ranks, such as 0,4-7\n\n"
        "Examples:\n"
        "  commtrace export trace --perfetto run.pftrace\n"
        "  commtrace export trace --perfetto step.pftrace --from 12s --to 12.5s --ranks 0-7\n",
    .reads_archives = true,
    .run = run,
};
