/* Reads the command line, fills in defaults and refuses what cannot work. */
#include "bench/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "bench/flags.h"
#include "bench/workloads/workload.h"
#include "lib/base/version.h"

#define MAX_PAIRED_RANKS 4096
#define DEFAULT_MIN_BYTES 8
#define DEFAULT_MAX_BYTES (UINT64_C(128) << 20)
#define DEFAULT_PAIR_BYTES (UINT64_C(8) << 20)

/* What getopt_long() returns for a flag: its letter if it has one. */
static int code_of(int index)
{
    return ct_flags[index].letter ? ct_flags[index].letter : 256 + index;
}

static int index_of(int code)
{
    for (int i = 0; i < CT_FLAG_COUNT; i++)
        if (code_of(i) == code)
            return i;
    return -1;
}

static void describe_flags(struct option *names, char *letters)
{
    *letters++ = ':';
    for (int i = 0; i < CT_FLAG_COUNT; i++) {
        const struct ct_bench_flag *flag = &ct_flags[i];
        names[i] = (struct option){flag->name, flag->value ? required_argument : no_argument, NULL, code_of(i)};
        if (flag->letter)
            *letters++ = flag->letter;
        if (flag->letter && flag->value)
            *letters++ = ':';
    }
}

static bool refuse_flag(int code, const char *word, struct ct_error *error)
{
    int index = index_of(optopt);
    if (index >= 0)
        return ct_error_set(error, 0, "--%s %s; see --help", ct_flags[index].name,
                            code == ':' ? "needs a value" : "takes no value");
    if (optopt)
        return ct_error_set(error, 0, "there is no flag -%c; see --help", optopt);
    return ct_error_set(error, 0, "%s is not a flag, or starts more than one; see --help", word);
}

static bool read_flag(const struct ct_bench_flag *flag, const char *text, int ranks, struct ct_bench_options *options,
                      struct ct_error *error)
{
    void *field = (char *)options + flag->offset;
    char name[40];
    if (flag->letter)
        snprintf(name, sizeof name, "-%c (--%s)", flag->letter, flag->name);
    else
        snprintf(name, sizeof name, "--%s", flag->name);

    struct ct_error expected;
    if (!flag->parse(flag, text, field, &expected))
        return ct_error_set(error, 0, "%s takes %s, not \"%s\"", name, expected.message, text);
    if (flag->is_rank && *(int *)field >= ranks)
        return ct_error_set(error, 0, "%s names rank %d, but the ranks are 0 to %d; choose one of those, or start more",
                            name, *(int *)field, ranks - 1);
    return true;
}

static bool read_flags(int argc, char **argv, int ranks, struct ct_bench_options *options, bool *given,
                       struct ct_error *error)
{
    struct option names[CT_FLAG_COUNT + 1] = {0};
    char letters[2 * CT_FLAG_COUNT + 2] = "";
    describe_flags(names, letters);

    optind = 0; /* starts afresh */
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        int index = index_of(code);
        if (index < 0)
            return refuse_flag(code, argv[optind - 1], error);
        if (!read_flag(&ct_flags[index], optarg, ranks, options, error))
            return false;
        given[index] = true;
    }
    return true;
}

static bool read_workload(int count, char **words, struct ct_bench_options *options, struct ct_error *error)
{
    static const char advice[] = "name one of allreduce, gather, daxpy, shift, sqrt and pairs, or see --help";
    if (count == 0)
        return ct_error_set(error, 0, "no workload was given; %s", advice);
    if (count > 1)
        return ct_error_set(error, 0, "\"%s\" follows \"%s\", but one workload runs at a time; %s", words[1], words[0],
                            advice);
    for (size_t i = 0; ct_workloads[i]; i++)
        if (strcasecmp(words[0], ct_workloads[i]->name) == 0)
            options->workload = ct_workloads[i];
    return options->workload || ct_error_set(error, 0, "there is no workload \"%s\"; %s", words[0], advice);
}

static void fill_in_defaults(struct ct_bench_options *options)
{
    if (options->max_bytes == 0 && options->workload->traits & CT_WORKLOAD_PAIRS)
        options->max_bytes = options->min_bytes > 0 ? options->min_bytes : DEFAULT_PAIR_BYTES;
    if (options->max_bytes == 0)
        options->max_bytes = options->min_bytes > DEFAULT_MAX_BYTES ? options->min_bytes : DEFAULT_MAX_BYTES;
    if (options->min_bytes == 0)
        options->min_bytes = options->max_bytes < DEFAULT_MIN_BYTES ? options->max_bytes : DEFAULT_MIN_BYTES;
    if (options->type == CT_BENCH_UNSET ||
        (options->type == CT_BENCH_ALL && !(options->workload->traits & CT_WORKLOAD_TYPED)))
        options->type = (int)options->workload->type;
    if (!(options->workload->traits & CT_WORKLOAD_IN_PLACE))
        options->placement = CT_BENCH_OUT_OF_PLACE;
    options->faults.slow_iteration = options->faults.iteration > 0 ? options->faults.iteration : 1;
    if (options->faults.iteration == 0)
        options->faults.iteration = options->iterations;
}

static bool check_workload(const struct ct_bench_options *options, const bool *given, struct ct_error *error)
{
    const struct ct_workload *workload = options->workload;
    for (int i = 0; i < CT_FLAG_COUNT; i++)
        if (given[i] && (ct_flags[i].trait & ~workload->traits))
            return ct_error_set(error, 0, "--%s does not apply to %s; leave it out", ct_flags[i].name, workload->name);
    if (!(workload->traits & CT_WORKLOAD_TYPED) && options->type != (int)workload->type)
        return ct_error_set(error, 0, "%s works on %s alone; leave -d out", workload->name,
                            ct_element_names[workload->type]);
    if (!(workload->traits & CT_WORKLOAD_NVSHMEM) && options->backend == CT_BACKEND_NVSHMEM)
        return ct_error_set(error, 0, "%s has no nvshmem back end; use --backend nccl or mpi", workload->name);
    return true;
}

static bool check_numbers(const struct ct_bench_options *options, struct ct_error *error)
{
    if (options->min_bytes > options->max_bytes)
        return ct_error_set(error, 0, "-b (%" PRIu64 " bytes) is above -e (%" PRIu64 " bytes); lower -b or raise -e",
                            options->min_bytes, options->max_bytes);
    if (options->faults.iteration > options->iterations)
        return ct_error_set(error, 0, "--fault-at %d is past the %d timed iterations; lower it or raise -n",
                            options->faults.iteration, options->iterations);
    if (options->gpus_per_rank != 1)
        return ct_error_set(error, 0, "each rank drives one GPU; start %d ranks with mpirun instead of -g %d",
                            options->gpus_per_rank, options->gpus_per_rank);
    return true;
}

static bool check_links(const struct ct_bench_options *options, int ranks, struct ct_error *error)
{
    const struct ct_bench_faults *faults = &options->faults;
    if (faults->slow_link.from >= ranks || faults->slow_link.to >= ranks)
        return ct_error_set(error, 0, "--slow-link names ranks %d and %d, but the ranks are 0 to %d",
                            faults->slow_link.from, faults->slow_link.to, ranks - 1);
    if (faults->slow_link.from >= 0 && options->warmups == 0)
        return ct_error_set(error, 0, "--slow-link needs a warm-up, in which the ranks connect; raise -w");
    if (!(options->workload->traits & CT_WORKLOAD_PAIRS))
        return true;
    if (faults->late_rank >= 0 || faults->skip_rank >= 0 || faults->stall_rank >= 0 || faults->slow_iteration > 1)
        return ct_error_set(error, 0, "pairs takes no fault but --slow-link and --corrupt-rank; leave the others out");
    return (ranks > 1 && ranks <= MAX_PAIRED_RANKS) ||
           ct_error_set(error, 0, "pairs needs 2 to %d ranks; start one for each GPU or host", MAX_PAIRED_RANKS);
}

bool ct_bench_options_parse(int argc, char **argv, int ranks, struct ct_bench_options *options, struct ct_error *error)
{
    *options = (struct ct_bench_options){
        .backend = CT_BENCH_UNSET,
        .step_factor = 2,
        .iterations = 20,
        .warmups = 5,
        .check = true,
        .type = CT_BENCH_UNSET,
        .placement = CT_BENCH_ALL,
        .gpus_per_rank = 1,
        .faults = {.late_rank = CT_BENCH_UNSET,
                   .late_ms = 50,
                   .skip_rank = CT_BENCH_UNSET,
                   .stall_rank = CT_BENCH_UNSET,
                   .mismatch_rank = CT_BENCH_UNSET,
                   .corrupt_rank = CT_BENCH_UNSET,
                   .slow_link = {CT_BENCH_UNSET, CT_BENCH_UNSET},
                   .slow_rate = 50 << 20},
    };
    bool given[CT_FLAG_COUNT] = {false};
    if (!read_flags(argc, argv, ranks, options, given, error))
        return false;
    if (options->help || options->version)
        return true;
    if (!read_workload(argc - optind, argv + optind, options, error))
        return false;
    fill_in_defaults(options);
    return check_workload(options, given, error) && check_numbers(options, error) && check_links(options, ranks, error);
}

static void print_help(void)
{
    puts("Usage: [mpirun -n RANKS] commtrace-bench WORKLOAD [FLAGS]\n\n"
         "Times a reference workload over a range of sizes, and checks its results.\n\nWorkloads:");
    for (size_t i = 0; ct_workloads[i]; i++)
        printf("  %-10s %s\n", ct_workloads[i]->name, ct_workloads[i]->summary);

    puts("\nFlags, with their defaults:");
    for (int i = 0; i < CT_FLAG_COUNT; i++) {
        const struct ct_bench_flag *flag = &ct_flags[i];
        char letter[] = {'-', flag->letter, ',', '\0'};
        char name[40];
        snprintf(name, sizeof name, "--%s %s", flag->name, flag->value ? flag->value : "");
        printf("  %3s %-21s %s\n", flag->letter ? letter : "", name, flag->help);
    }
    puts("\nExamples:\n"
         "  mpirun -n 4 commtrace-bench allreduce -b 1K -e 64M -f 4\n"
         "  mpirun -n 64 commtrace-bench pairs\n"
         "  commtrace run -o slow -- mpirun -n 4 commtrace-bench allreduce -b 1M -e 1M --late-rank 2");
}

void ct_bench_options_answer(const struct ct_bench_options *options)
{
    if (options->help)
        print_help();
    else
        puts("commtrace-bench " CT_VERSION);
}
