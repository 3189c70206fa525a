/* commtrace hang: why a job stands still, or why it died. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "lib/base/clock.h"
#include "lib/export/hang/report.h"
#include "tools/commtrace/output.h"

enum {
    FLAG_JSON = UCHAR_MAX + 1,
    FLAG_PATIENCE,
};

static int parse_flags(int argc, char **argv, bool *as_json, struct ct_hang_options *options)
{
    static const struct option flags[] = {
        {"json", no_argument, NULL, FLAG_JSON},
        {"patience", required_argument, NULL, FLAG_PATIENCE},
        {"jobs", required_argument, NULL, 'j'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":j:", flags, NULL)) != -1;) {
        int status = CT_EXIT_OK;
        if (flag == FLAG_JSON)
            *as_json = true;
        else if (flag == FLAG_PATIENCE)
            status = ct_command_read_patience(&ct_command_hang, optarg, &options->patience);
        else if (flag == 'j')
            status = ct_command_read_jobs(&ct_command_hang, optarg);
        else
            status = ct_command_bad_flag(&ct_command_hang, flag, argv);
        if (status != CT_EXIT_OK)
            return status;
    }
    return CT_EXIT_OK;
}

/* Reads only the end of the run, unless something in the part before turns out to matter. */
static int analyze(int argc, char **argv, const struct ct_hang_options *options, struct ct_trace **trace,
                   struct ct_hang *hang)
{
    for (struct ct_skip skip = {.kind = CT_SKIP_TO_END};; skip = ct_skip_less(skip)) {
        int status = ct_command_open_runs(&ct_command_hang, argc, argv, skip, trace);
        if (status != CT_EXIT_OK)
            return status;
        ct_hang_analyze(*trace, options, hang);
        if (ct_trace_skipped_safely(*trace))
            return CT_EXIT_OK;
        ct_hang_free(hang);
        ct_trace_close(*trace);
    }
}

static int run(int argc, char **argv)
{
    bool as_json = false;
    struct ct_hang_options options = {CT_HANG_DEFAULT_PATIENCE, ct_clock_sample().realtime_ns};
    struct ct_trace *trace = NULL;
    int status = parse_flags(argc, argv, &as_json, &options);
    if (status == CT_EXIT_OK)
        status = ct_command_choose_runs(&ct_command_hang, argc, argv, as_json ? stderr : stdout);
    struct ct_hang hang;
    if (status == CT_EXIT_OK)
        status = analyze(argc, argv, &options, &trace, &hang);
    if (status != CT_EXIT_OK)
        return status;

    if (ct_command_leads())
        (as_json ? ct_hang_write_json : ct_hang_write_text)(trace, &hang, stdout);
    ct_hang_free(&hang);
    ct_trace_close(trace);
    if (ct_destination_close(stdout))
        return CT_EXIT_OK;
    struct ct_error error;
    ct_error_set(&error, errno, "cannot write to standard output");
    return ct_command_fail(&error);
}

const struct ct_command ct_command_hang = {
    .name = "hang",
    .summary = "name the rank behind a hang or a crash, in a running job or a dead one",
    .help = "Usage: commtrace hang DIR... [--json] [OPTION...]\n"
            "\n"
            "Says which ranks hold a job up or ended it, and where every rank is. The job may still be running, and\n"
            "is not disturbed. The verdict is finished, running, deadlock, missing, mismatch, dead, network or\n"
            "unknown; the exit status is 0 for all of them.\n"
            "\n"
            "Options:\n"
            "  --json           write JSON, with the keys verdict and culprits among others\n"
            "  --patience TIME  take shorter waits for normal (default: 2s)\n"
            "  -j, --jobs N     " CT_JOBS_HELP "\n"
            "Examples:\n"
            "  commtrace hang trace\n"
            "  commtrace hang trace --json --patience 5min\n"
            "  mpirun -n 64 commtrace-hang-mpi trace\n",
    .run = run,
};
