/* commtrace export: a trace in the format of another tool. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/export/perfetto/export.h"
#include "lib/export/sqlite/export.h"
#include "tools/commtrace/output.h"

#define MAKE_IT_SMALLER "--from, --to, --steps and --ranks make it smaller"

struct request {
    const char *timeline, *database; /* or NULL */
    const char *from, *to;
    struct ct_selection selection;
};

/* Each flag takes a value, and is known by its position. */
static int read_flags(int argc, char **argv, struct request *request)
{
    struct ct_selection *selection = &request->selection;
    const struct {
        const char *name, **value;
    } known[] = {
        {"perfetto", &request->timeline},
        {"sqlite", &request->database},
        {"from", &request->from},
        {"to", &request->to},
        {"ranks", &selection->ranks},
        {"steps", &selection->steps},
        {"step-at", &selection->step_marker},
    };
    const int first = UCHAR_MAX + 1;
    struct option flags[CT_LENGTH(known) + 1] = {0};
    for (size_t i = 0; i < CT_LENGTH(known); i++)
        flags[i] = (struct option){known[i].name, required_argument, NULL, first + (int)i};
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag < first)
            return ct_command_bad_flag(&ct_command_export, flag, argv);
        if (*known[flag - first].value != NULL)
            return ct_command_misuse(&ct_command_export, "give --%s once", known[flag - first].name);
        *known[flag - first].value = optarg;
    }
    return CT_EXIT_OK;
}

static int check_file(const char *flag, const char *path)
{
    if (path != NULL && *path == '\0')
        return ct_command_misuse(&ct_command_export, "%s needs the name of a file to write", flag);
    return path != NULL ? ct_destination_check_name(&ct_command_export, flag, path) : CT_EXIT_OK;
}

static int check_request(struct request *request)
{
    const struct ct_command *command = &ct_command_export;
    struct ct_selection *selection = &request->selection;
    bool listed;
    struct ct_error error;
    if (!request->timeline && !request->database)
        return ct_command_misuse(command, "export needs --perfetto FILE or --sqlite FILE");
    if (request->database && strcmp(request->database, "-") == 0)
        return ct_command_misuse(command, "a database cannot go to standard output; give --sqlite a file");
    if (request->timeline && request->database && strcmp(request->timeline, request->database) == 0)
        return ct_command_misuse(command, "--perfetto and --sqlite each need a file of their own");
    if (selection->ranks && !ct_parse_ranks(selection->ranks, 0, &listed))
        return ct_command_misuse(command, "--ranks takes a list such as 0,4-7, not \"%s\"", selection->ranks);
    if (selection->steps && !ct_steps_parse(selection->steps, &(struct ct_step_choice){0}))
        return ct_command_misuse(command, "--steps takes a range such as 20-40, 20- or 20, not \"%s\"",
                                 selection->steps);
    if (!ct_window_parse(request->from, request->to, &selection->window, &error))
        return ct_command_misuse(command, "%s", error.message);
    int status = check_file("--perfetto", request->timeline);
    return status != CT_EXIT_OK ? status : check_file("--sqlite", request->database);
}

static bool write_timeline(struct ct_trace *trace, const struct ct_selection *selection, const char *path,
                           struct ct_error *error)
{
    if (!ct_window_check(selection->window, ct_trace_info(trace)->duration, error))
        return false;
    FILE *out = ct_destination_open(path, trace, error);
    if (!out)
        return false;
    uint64_t slice_count = ct_perfetto_export(trace, selection->window, selection->ranks, out);
    if (!ct_destination_close(out))
        return ct_error_set(error, errno, "%s is incomplete (" MAKE_IT_SMALLER ")", path);

    size_t warning_count;
    ct_trace_warnings(trace, &warning_count);
    if (warning_count > 0)
        ct_log("the trace has problems, which the export shows on a track of their own");
    if (slice_count == 0)
        ct_log("wrote %s, but nothing happened on those ranks at that time", path);
    else
        ct_log("wrote %s (%llu slices); open it at https://ui.perfetto.dev", path, (unsigned long long)slice_count);
    return true;
}

static bool write_database(const struct ct_report *report, const char *path, struct ct_error *error)
{
    struct ct_part_file part;
    struct ct_error cause;
    uint64_t row_count;
    if (!ct_part_file_open(path, report->analysis->trace, &part, error))
        return false;
    if (!ct_sqlite_export(report, part.path, &row_count, &cause)) {
        ct_part_file_discard(&part);
        return ct_error_set(error, 0, "cannot write %s (" MAKE_IT_SMALLER "): %s", path, cause.message);
    }
    ct_sqlite_remove_logs(part.final_path);
    if (!ct_part_file_keep(&part, error))
        return false;

    if (report->doubts)
        ct_log("there are doubts about these figures; see the table report_doubts");
    if (row_count == 0)
        ct_log("wrote %s, but nothing happened on those ranks at that time", path);
    else
        ct_log("wrote %s (%llu rows of events); open it with sqlite3 or pandas", path, (unsigned long long)row_count);
    return true;
}

/* A timeline needs no analysis, unless that has to find its steps. */
static bool write_files(struct ct_trace *trace, const struct request *request, struct ct_error *error)
{
    if (!request->database && !request->selection.steps)
        return write_timeline(trace, &request->selection, request->timeline, error);

    struct ct_analysis analysis;
    bool ok = ct_analysis_run(trace, &request->selection, false, &analysis, error);
    if (ok && request->database) {
        struct ct_report report;
        ct_report_open(&analysis, &report);
        ok = write_database(&report, request->database, error);
        ct_report_close(&report);
    }
    if (ok && request->timeline)
        ok = write_timeline(trace, &analysis.selector.selection, request->timeline, error);
    ct_analysis_close(&analysis);
    return ok;
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    struct ct_trace *trace = NULL;
    int status = read_flags(argc, argv, &request);
    if (status == CT_EXIT_OK)
        status = check_request(&request);
    if (status == CT_EXIT_OK)
        status = ct_command_open_trace(&ct_command_export, argc, argv, stderr, &trace);
    if (status != CT_EXIT_OK)
        return status;
    struct ct_error error;
    status = write_files(trace, &request, &error) ? CT_EXIT_OK : ct_command_fail(&error);
    ct_trace_close(trace);
    return status;
}

const struct ct_command ct_command_export = {
    .name = "export",
    .summary = "write a traced run for the Perfetto viewer, or as an SQLite database",
    .help = "Usage: commtrace export DIR... (--perfetto FILE | --sqlite FILE) [OPTION...]\n"
            "\n"
            "Writes a run for another tool. Of a long run, export a part.\n"
            "\n"
            "Options:\n"
            "  --perfetto FILE  write a timeline for https://ui.perfetto.dev, with arrows from each send to its\n"
            "                   receive and from each call to its GPU work\n"
            "  --sqlite FILE    write a database of calls, GPU work, messages, collectives, waits, ranges, steps\n"
            "                   and call paths, and of the report's tables\n" CT_WINDOW_HELP
            "  --ranks LIST     only these ranks, such as 0,4-7\n"
            "  --steps RANGE    only these steps, such as 20-40, 20- or 20; the first is 0\n"
            "  --step-at NAME   a step is this NVTX range, or begins with the call at this FILE:LINE\n"
            "\n"
            "Examples:\n"
            "  commtrace export trace --perfetto run.pftrace\n"
            "  commtrace export trace --perfetto step.pftrace --from 12s --to 12.5s --ranks 0-7\n"
            "  commtrace export trace --sqlite run.sqlite --steps 20-40\n",
    .reads_archives = true,
    .run = run,
};
