/* commtrace watch: follows a job, and speaks up when something is wrong. */
#include "lib/watch/watch.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/analysis/hang/hang.h"
#include "lib/base/log.h"
#include "tools/commtrace/command.h"

enum {
    FLAG_JSON = UCHAR_MAX + 1,
    FLAG_PROMETHEUS,
    FLAG_ON_ALARM,
    FLAG_PATIENCE,
    FLAG_UNTIL_END,
};

static int read_flag(int flag, char **argv, struct ct_watch_options *options, struct ct_address *address)
{
    switch (flag) {
    case FLAG_JSON:
        options->as_json = true;
        return CT_EXIT_OK;
    case FLAG_UNTIL_END:
        options->stops_with_run = true;
        return CT_EXIT_OK;
    case FLAG_PROMETHEUS:
        if (!ct_address_parse(optarg, address))
            return ct_command_misuse(&ct_command_watch,
                                     "--prometheus takes a port up to 65535, or HOST:PORT, such as 9464 or "
                                     "[::1]:9464, not '%s'",
                                     optarg);
        return CT_EXIT_OK;
    case FLAG_ON_ALARM:
        if (options->command != NULL || optarg[strspn(optarg, " \t")] == '\0')
            return ct_command_misuse(&ct_command_watch, "--on-alarm takes one shell command, in quotes");
        options->command = optarg;
        return CT_EXIT_OK;
    case FLAG_PATIENCE:
        return ct_command_read_patience(&ct_command_watch, optarg, &options->patience);
    case 'j':
        return ct_command_read_jobs(&ct_command_watch, optarg);
    default:
        return ct_command_bad_flag(&ct_command_watch, flag, argv);
    }
}

static int read_arguments(int argc, char **argv, struct ct_watch_options *options, struct ct_address *address)
{
    static const struct option flags[] = {
        {"json", no_argument, NULL, FLAG_JSON},
        {"prometheus", required_argument, NULL, FLAG_PROMETHEUS},
        {"on-alarm", required_argument, NULL, FLAG_ON_ALARM},
        {"patience", required_argument, NULL, FLAG_PATIENCE},
        {"until-end", no_argument, NULL, FLAG_UNTIL_END},
        {"jobs", required_argument, NULL, 'j'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":j:", flags, NULL)) != -1;) {
        int status = read_flag(flag, argv, options, address);
        if (status != CT_EXIT_OK)
            return status;
    }
    if (optind + 1 != argc || argv[optind][0] == '\0')
        return ct_command_misuse(&ct_command_watch, "watch takes one output folder%s",
                                 optind + 1 < argc && options->command ? "; put the command of --on-alarm in quotes"
                                                                       : "");
    options->output = argv[optind];
    options->thread_count = ct_command_team.thread_count != 0 ? ct_command_team.thread_count : 1;

    struct stat status;
    const char *suffix = strrchr(options->output, '.');
    if (stat(options->output, &status) == 0 && !S_ISDIR(status.st_mode) && (!suffix || strcmp(suffix, ".otf2") != 0))
        return ct_command_misuse(&ct_command_watch, "%s is a file; name the job's output folder", options->output);
    return CT_EXIT_OK;
}

static int run(int argc, char **argv)
{
    struct ct_watch_options options = {.patience = CT_HANG_DEFAULT_PATIENCE};
    struct ct_address address = {0};
    struct ct_error error;
    int status = read_arguments(argc, argv, &options, &address);
    if (status != CT_EXIT_OK)
        return status;
    if (address.host[0] != '\0') {
        if (!ct_server_open(&address, &options.server, &error))
            return ct_command_fail(&error);
        bool has_colon = strchr(address.host, ':') != NULL;
        ct_log("metrics are at http://%s%s%s:%u/metrics", has_colon ? "[" : "", address.host, has_colon ? "]" : "",
               address.port);
    }
    return ct_watch(&options, &error) ? CT_EXIT_OK : ct_command_fail(&error);
}

const struct ct_command ct_command_watch = {
    .name = "watch",
    .summary = "follow a running job, and raise an alarm when it turns slow, hangs or dies",
    .help = "Usage: commtrace watch DIR [--json] [--prometheus [HOST:]PORT] [--on-alarm COMMAND] [OPTION...]\n"
            "\n"
            "Shows a running job's steps, the ranks that others wait for, and its findings. An alarm is raised once\n"
            "for a hang, a death or a finding, and ended when that has passed. The watch may start before the job,\n"
            "follows it through restarts, and runs until it is stopped.\n"
            "\n"
            "Options:\n"
            "  --json                    write a JSON object a line: status, finding, hang, update or resolved\n"
            "  --prometheus [HOST:]PORT  serve metrics at /metrics; on 127.0.0.1 unless a host is given\n"
            "  --on-alarm COMMAND        run this shell command for each alarm and each end of one, with its JSON on\n"
            "                            standard input\n"
            "  --until-end               stop when a run ends\n"
            "  --patience TIME           take shorter waits for normal (default: 2s)\n"
            "  -j, --jobs N              use N threads (default: 1)\n"
            "\n"
            "Examples:\n"
            "  commtrace watch trace\n"
            "  commtrace watch trace --json --prometheus 9464\n"
            "  commtrace watch trace --on-alarm 'cat >> alarms.jsonl'\n",
    .run = run,
};
