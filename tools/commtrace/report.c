/* `commtrace report`: where communication time goes, whose fault it is, and what to change. */
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/export/formats.h"
#include "tools/commtrace/output.h"

enum flag {
    FLAG_TEXT = 256,
    FLAG_JSON,
    FLAG_CSV,
    FLAG_HTML,
    FLAG_TABLE,
    FLAG_FROM,
    FLAG_TO,
    FLAG_RANKS,
    FLAG_RANGE,
    FLAG_STEPS,
    FLAG_STEP_AT,
};

struct request {
    enum flag format;
    const char *page;
    uint32_t tables;
    const char *from, *to;
    struct ct_selection selection;
};

static int read_flag(int flag, char **argv, struct request *request)
{
    struct ct_error error;
    bool listed;
    switch (flag) {
    case FLAG_JSON:
    case FLAG_CSV:
    case FLAG_HTML:
        if (request->format != FLAG_TEXT && request->format != (enum flag)flag)
            return ct_command_misuse(&ct_command_report, "choose one of --json, --csv and --html");
        request->format = flag;
        request->page = optarg;
        return CT_EXIT_OK;
    case FLAG_TABLE:
        if (!ct_table_parse_names(optarg, &request->tables, &error))
            return ct_command_misuse(&ct_command_report, "%s", error.message);
        return CT_EXIT_OK;
    case FLAG_FROM:
        request->from = optarg;
        return CT_EXIT_OK;
    case FLAG_TO:
        request->to = optarg;
        return CT_EXIT_OK;
    case FLAG_RANKS:
        if (request->selection.ranks || !ct_parse_ranks(optarg, 0, &listed))
            return ct_command_misuse(&ct_command_report, "--ranks takes one list, such as 0,4-7");
        request->selection.ranks = optarg;
        return CT_EXIT_OK;
    case FLAG_RANGE:
        if (request->selection.range)
            return ct_command_misuse(&ct_command_report, "give --range once; a pattern such as 'step*' takes several");
        request->selection.range = optarg;
        return CT_EXIT_OK;
    case FLAG_STEPS:
        if (request->selection.steps || !ct_steps_parse(optarg, &(struct ct_step_choice){0}))
            return ct_command_misuse(&ct_command_report, "--steps takes one range, such as 20-40, 20- or 20");
        request->selection.steps = optarg;
        return CT_EXIT_OK;
    case FLAG_STEP_AT:
        request->selection.step_marker = optarg;
        return CT_EXIT_OK;
    case 'j':
        return ct_command_read_jobs(&ct_command_report, optarg);
    default:
        return ct_command_bad_flag(&ct_command_report, flag, argv);
    }
}

static int read_flags(int argc, char **argv, struct request *request)
{
    static const struct option flags[] = {
        {"json", no_argument, NULL, FLAG_JSON},         {"csv", no_argument, NULL, FLAG_CSV},
        {"html", required_argument, NULL, FLAG_HTML},   {"table", required_argument, NULL, FLAG_TABLE},
        {"from", required_argument, NULL, FLAG_FROM},   {"to", required_argument, NULL, FLAG_TO},
        {"ranks", required_argument, NULL, FLAG_RANKS}, {"range", required_argument, NULL, FLAG_RANGE},
        {"steps", required_argument, NULL, FLAG_STEPS}, {"step-at", required_argument, NULL, FLAG_STEP_AT},
        {"jobs", required_argument, NULL, 'j'},         {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":j:", flags, NULL)) != -1;) {
        int status = read_flag(flag, argv, request);
        if (status != CT_EXIT_OK)
            return status;
    }

    struct ct_error error;
    if (!ct_window_parse(request->from, request->to, &request->selection.window, &error))
        return ct_command_misuse(&ct_command_report, "%s", error.message);
    if (request->format == FLAG_HTML && request->tables)
        return ct_command_misuse(&ct_command_report, "the HTML page has every table; leave out --table");
    return request->format == FLAG_HTML ? ct_destination_check_name(&ct_command_report, "--html", request->page)
                                        : CT_EXIT_OK;
}

static bool write_page(const struct ct_report *report, const char *path, struct ct_error *error)
{
    FILE *out = ct_destination_open(path, report->analysis->trace, error);
    if (!out)
        return false;

    ct_report_write_html(report, out);
    if (!ct_destination_close(out))
        return ct_error_set(error, errno, "cannot write %s", path);
    if (strcmp(path, "-") != 0)
        ct_log("wrote %s; open it in a browser", path);
    return true;
}

static bool write_report(const struct ct_report *report, const struct request *request, struct ct_error *error)
{
    if (request->format == FLAG_HTML)
        return write_page(report, request->page, error);

    if (request->format == FLAG_JSON)
        ct_report_write_json(report, request->tables ? request->tables : CT_TABLES_ALL, stdout);
    else if (request->format == FLAG_CSV)
        ct_report_write_csv(report, request->tables ? request->tables : 1U << CT_TABLE_FUNCTIONS, stdout);
    else if (request->tables)
        ct_report_write_text(report, request->tables, stdout);
    else
        ct_report_write_screen(report, stdout);
    return ct_destination_close(stdout) || ct_error_set(error, errno, "cannot write the report");
}

/* Some of the tables alone could pass for the whole truth. */
static void mention_doubts(const struct ct_report *report, const struct request *request)
{
    bool shown = request->tables ? request->tables & 1U << CT_TABLE_DOUBTS : request->format != FLAG_CSV;
    if (report->doubts && !shown)
        ct_log("there are doubts about these figures; see --table doubts");
}

static int run(int argc, char **argv)
{
    struct request request = {.format = FLAG_TEXT};
    int status = read_flags(argc, argv, &request);
    if (status == CT_EXIT_OK)
        status = ct_command_choose_runs(&ct_command_report, argc, argv, request.format == FLAG_TEXT ? stdout : stderr);
    if (status != CT_EXIT_OK)
        return status;

    struct ct_trace *trace;
    struct ct_error error;
    struct ct_analysis analysis;
    bool ok;
    int64_t begin = request.selection.window.begin;
    struct ct_skip skip = {.begin = begin, .spares_first_and_last = true};
    for (skip.kind = begin > 0 ? CT_SKIP_TO_WINDOW : CT_SKIP_NOTHING;; skip = ct_skip_less(skip)) {
        status = ct_command_open_runs(&ct_command_report, argc, argv, skip, &trace);
        if (status != CT_EXIT_OK)
            return status;
        ok = ct_analysis_run(trace, &request.selection, request.format == FLAG_HTML, &analysis, &error);
        if (!ok || ct_trace_skipped_safely(trace))
            break;
        ct_analysis_close(&analysis);
        ct_trace_close(trace);
    }
    if (ok && ct_command_leads()) {
        struct ct_report report;
        ct_report_open(&analysis, &report);
        ok = write_report(&report, &request, &error);
        mention_doubts(&report, &request);
        ct_report_close(&report);
    }
    ct_analysis_close(&analysis);
    ct_trace_close(trace);
    return ok ? CT_EXIT_OK : ct_command_fail(&error);
}

const struct ct_command ct_command_report = {
    .name = "report",
    .summary = "say why a job is slow, and what mending that would gain",
    .help = "Usage: commtrace report DIR [--json | --csv | --html FILE] [OPTION...]\n"
            "\n"
            "Says why a job is slow: which rank, which line, since when, and what mending that would gain.\n"
            "Without options it prints one screen, findings first. DIR may also be an OTF2 archive.\n"
            "\n"
            "Options:\n"
            "  --table NAMES    print these tables in full, or all: summary, findings, doubts, steps, time,\n"
            "                   functions, communicators, sizes, ranges, sites, paths, kernels, bandwidth, ranks,\n"
            "                   waits, matrix, one_sided_matrix, collective_matrix, links, suspicious\n"
            "  --json           print JSON: all tables, unless --table chooses\n"
            "  --csv            print CSV: the functions, unless --table chooses\n"
            "  --html FILE      write one page that opens offline, with a timeline and charts\n" CT_WINDOW_HELP
            "  --ranks LIST     only these ranks, such as 0,4-7\n"
            "  --range NAME     only what happens inside this NVTX range; * and ? are wildcards\n"
            "  --steps RANGE    only these steps, such as 20-40, 20- or 20; the first is 0\n"
            "  --step-at NAME   a step is this NVTX range, or begins with the call at this FILE:LINE\n"
            "  -j, --jobs N     " CT_JOBS_HELP "\n"
            "Examples:\n"
            "  commtrace report trace\n"
            "  commtrace report trace --table waits,sites --from 10s\n"
            "  commtrace report trace --csv --table bandwidth --range 'step*'\n"
            "  commtrace report trace --html report.html\n"
            "  mpirun -n 64 commtrace-report-mpi trace\n",
    .reads_archives = true,
    .run = run,
};
