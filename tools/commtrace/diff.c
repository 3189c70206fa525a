/* `commtrace diff`: what changed between two runs, or between two ranges of steps. */
#include "lib/export/diff.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/base/log.h"
#include "tools/commtrace/output.h"

#define EXIT_SLOWER 3

enum flag {
    FLAG_TEXT = 256,
    FLAG_JSON,
    FLAG_HTML,
    FLAG_FAIL_ABOVE,
    FLAG_STEPS,
    FLAG_BEFORE_STEPS,
    FLAG_AFTER_STEPS,
    FLAG_STEP_AT,
};

struct request {
    enum flag format;
    const char *page, *marker;
    const char *steps[CT_WHEN_COUNT];
    double most_percent;
};

struct side {
    struct ct_trace *trace;
    struct ct_analysis analysis;
    struct ct_report report;
    char steady[24];
};

/* "0.05" could mean 5% or a hundredth of that, so a small number needs its sign. */
static int read_limit(const char *text, double *percent)
{
    char *rest;
    *percent = strtod(text, &rest);
    bool is_number = rest != text && isfinite(*percent) && *percent >= 0;
    rest += strspn(rest, " ");
    bool has_sign = *rest == '%';
    rest += has_sign;
    if (!is_number || rest[strspn(rest, " ")] != '\0' || (!has_sign && *percent > 0 && *percent < 1))
        return ct_command_misuse(&ct_command_diff, "--fail-above takes a percentage such as 5%% or 0.5%%, not '%s'",
                                 text);
    return CT_EXIT_OK;
}

static int read_flag(int flag, char **argv, struct request *request)
{
    struct ct_step_choice choice;
    switch (flag) {
    case FLAG_JSON:
    case FLAG_HTML:
        if (request->format != FLAG_TEXT && request->format != (enum flag)flag)
            return ct_command_misuse(&ct_command_diff, "choose one of --json and --html");
        request->format = flag;
        request->page = optarg;
        return flag == FLAG_HTML ? ct_destination_check_name(&ct_command_diff, "--html", optarg) : CT_EXIT_OK;
    case FLAG_FAIL_ABOVE:
        return read_limit(optarg, &request->most_percent);
    case FLAG_STEPS:
    case FLAG_BEFORE_STEPS:
    case FLAG_AFTER_STEPS:
        if (!ct_steps_parse(optarg, &choice))
            return ct_command_misuse(&ct_command_diff, "steps are a range such as 20-40, not '%s'", optarg);
        request->steps[CT_BEFORE] = flag != FLAG_AFTER_STEPS ? optarg : request->steps[CT_BEFORE];
        request->steps[CT_AFTER] = flag != FLAG_BEFORE_STEPS ? optarg : request->steps[CT_AFTER];
        return CT_EXIT_OK;
    case FLAG_STEP_AT:
        request->marker = optarg;
        return CT_EXIT_OK;
    case 'j':
        return ct_command_read_jobs(&ct_command_diff, optarg);
    default:
        return ct_command_bad_flag(&ct_command_diff, flag, argv);
    }
}

static int read_flags(int argc, char **argv, struct request *request)
{
    static const struct option flags[] = {
        {"json", no_argument, NULL, FLAG_JSON},
        {"html", required_argument, NULL, FLAG_HTML},
        {"fail-above", required_argument, NULL, FLAG_FAIL_ABOVE},
        {"steps", required_argument, NULL, FLAG_STEPS},
        {"before-steps", required_argument, NULL, FLAG_BEFORE_STEPS},
        {"after-steps", required_argument, NULL, FLAG_AFTER_STEPS},
        {"step-at", required_argument, NULL, FLAG_STEP_AT},
        {"jobs", required_argument, NULL, 'j'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":j:", flags, NULL)) != -1;) {
        int status = read_flag(flag, argv, request);
        if (status != CT_EXIT_OK)
            return status;
    }
    bool has_two_ranges = request->steps[CT_BEFORE] != NULL && request->steps[CT_AFTER] != NULL &&
                          request->steps[CT_BEFORE] != request->steps[CT_AFTER];
    if (argc - optind != 2 && (argc - optind != 1 || !has_two_ranges))
        return ct_command_misuse(&ct_command_diff,
                                 "diff needs the folders of two runs, or one with --before-steps and --after-steps");
    return CT_EXIT_OK;
}

/* Unless steps were asked for, those after the warm-up are compared, provided that both runs have some. */
static void choose_steps(struct request *request, struct side *sides)
{
    bool are_wanted = request->steps[CT_BEFORE] != NULL || request->steps[CT_AFTER] != NULL, both_have_steps = true;
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        if (request->steps[when] != NULL)
            continue;
        struct ct_steps steps;
        ct_steps_find(sides[when].trace,
                      &(struct ct_step_choice){0, UINT64_MAX, {INT64_MIN, INT64_MAX}, .marker = request->marker},
                      &steps);
        both_have_steps &= steps.count > 0;
        snprintf(sides[when].steady, sizeof sides[when].steady, "%" PRIu64 "-",
                 steps.warm_up_count < steps.count ? steps.warm_up_count : 0);
        request->steps[when] = sides[when].steady;
        ct_steps_free(&steps);
    }
    if (!are_wanted && !both_have_steps)
        request->steps[CT_BEFORE] = request->steps[CT_AFTER] = NULL;
}

static bool write_diff(const struct ct_diff *diff, const struct request *request, const struct ct_trace *trace,
                       struct ct_error *error)
{
    const char *path = request->format == FLAG_HTML ? request->page : "-";
    FILE *out = ct_destination_open(path, trace, error);
    if (out == NULL)
        return false;
    (request->format == FLAG_HTML   ? ct_diff_write_html
     : request->format == FLAG_JSON ? ct_diff_write_json
                                    : ct_diff_write_text)(diff, out);
    if (!ct_destination_close(out))
        return ct_error_set(error, errno, "cannot write %s", out == stdout ? "the diff" : path);
    if (strcmp(path, "-") != 0)
        ct_log("wrote %s; open it in a browser", path);
    return true;
}

static int compare(const struct request *request, struct side *sides)
{
    struct ct_error error;
    struct ct_diff diff;
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++)
        ct_report_open(&sides[when].analysis, &sides[when].report);
    ct_diff_open(&sides[CT_BEFORE].report, &sides[CT_AFTER].report, &diff);
    int status = write_diff(&diff, request, sides[CT_AFTER].trace, &error) ? CT_EXIT_OK : ct_command_fail(&error);
    if (status == CT_EXIT_OK && 100 * diff.change > request->most_percent) {
        ct_log("%.1f%% slower, which is above the limit of %g%%", 100 * diff.change, request->most_percent);
        status = EXIT_SLOWER;
    }
    ct_diff_close(&diff);
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++)
        ct_report_close(&sides[when].report);
    return status;
}

static int analyze(const struct request *request, enum ct_when when, struct side *side)
{
    struct ct_selection selection = {
        {INT64_MIN, INT64_MAX}, .steps = request->steps[when], .step_marker = request->marker};
    struct ct_error error;
    if (ct_analysis_run(side->trace, &selection, false, &side->analysis, &error))
        return CT_EXIT_OK;
    ct_log("%s: %s", ct_trace_info(side->trace)->folder, error.message);
    return CT_EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct request request = {.format = FLAG_TEXT, .most_percent = INFINITY};
    struct side *sides = ct_memory_allocate(CT_WHEN_COUNT, sizeof *sides);
    int status = read_flags(argc, argv, &request), first = optind;
    FILE *notices = request.format == FLAG_TEXT ? stdout : stderr;
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT && status == CT_EXIT_OK; when++) {
        optind = when == CT_BEFORE ? first : argc - 1;
        status = ct_command_open_trace(&ct_command_diff, optind + 1, argv, notices, &sides[when].trace);
    }
    if (status == CT_EXIT_OK)
        choose_steps(&request, sides);
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT && status == CT_EXIT_OK; when++)
        status = analyze(&request, when, &sides[when]);
    if (status == CT_EXIT_OK)
        status = compare(&request, sides);
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        if (sides[when].analysis.trace != NULL)
            ct_analysis_close(&sides[when].analysis);
        ct_trace_close(sides[when].trace);
    }
    free(sides);
    return status;
}

const struct ct_command ct_command_diff = {
    .name = "diff",
    .summary = "say what changed between two runs, or two ranges of steps",
    .help = "Usage: commtrace diff BEFORE [AFTER] [--json | --html FILE] [OPTION...]\n"
            "\n"
            "Compares the mean step of two runs, leaving out their warm-up, and lists the call paths, kernels,\n"
            "communicators and ranks that changed, the greatest effect first. Runs without steps are compared\n"
            "whole. If they have different numbers of ranks, it gives the scaling efficiency.\n"
            "\n"
            "Options:\n"
            "  --json                 print JSON, with every row\n"
            "  --html FILE            write one page that opens offline\n"
            "  --fail-above PERCENT   exit with status 3 if AFTER is slower by more than this, such as 5%\n"
            "  --steps RANGE          only these steps of both runs, such as 20-40\n"
            "  --before-steps RANGE   only these steps of BEFORE\n"
            "  --after-steps RANGE    only these steps of AFTER; with both, one folder is enough\n"
            "  --step-at NAME         steps begin at this NVTX range or call site, as in `commtrace report`\n"
            "  -j, --jobs N           use N threads (default: one per core)\n"
            "\n"
            "Examples:\n"
            "  commtrace diff monday tuesday\n"
            "  commtrace diff baseline candidate --fail-above 5%\n"
            "  commtrace diff trace --before-steps 5-19 --after-steps 20-40\n",
    .reads_archives = true,
    .run = run,
};
