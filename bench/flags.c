/* Each flag, and how its value is read. Names and letters are those of nccl-tests wherever it has the flag. */
#include "bench/flags.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "bench/workloads/workload.h"
#include "lib/base/parse.h"

/* Reads a whole number and the blanks around it. Returns what follows, or NULL. */
static const char *read_number(const char *text, int minimum, int *number)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    if (end == text || value < minimum || value > INT_MAX)
        return NULL;
    *number = (int)value;
    while (isspace((unsigned char)*end))
        end++;
    return end;
}

static bool parse_all(const struct ct_bench_flag *flag, const char *text, int *field)
{
    int unused = 0;
    if (!flag->takes_all || !ct_parse_choice(text, "all|-1", &unused))
        return false;
    *field = CT_BENCH_ALL;
    return true;
}

static bool parse_number(const struct ct_bench_flag *flag, const char *text, void *field, struct ct_error *error)
{
    if (parse_all(flag, text, field))
        return true;
    const char *rest = read_number(text, flag->minimum, field);
    return (rest && !*rest) || ct_error_set(error, 0, "a whole number from %d to %d%s", flag->minimum, INT_MAX,
                                            flag->takes_all ? ", or all" : "");
}

static bool parse_size(const struct ct_bench_flag *flag, const char *text, void *field, struct ct_error *error)
{
    (void)flag;
    return (ct_parse_size(text, field) && *(uint64_t *)field > 0) ||
           ct_error_set(error, 0, "a size above zero, such as 4096, 64K or 1G");
}

static bool parse_switch(const struct ct_bench_flag *flag, const char *text, void *field, struct ct_error *error)
{
    return ct_parse_switch(flag->value ? text : "1", field) || ct_error_set(error, 0, "1 or 0");
}

static bool parse_choice(const struct ct_bench_flag *flag, const char *text, void *field, struct ct_error *error)
{
    char choices[256] = "";
    for (size_t i = 0; flag->choices[i]; i++) {
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, "%s%s", i > 0 ? "|" : "", flag->choices[i]);
    }
    return parse_all(flag, text, field) || ct_parse_choice(text, choices, field) ||
           ct_error_set(error, 0, "%s%s", choices, flag->takes_all ? "|all" : "");
}

static bool parse_devices(const struct ct_bench_flag *flag, const char *text, void *field, struct ct_error *error)
{
    (void)flag;
    struct ct_bench_devices *devices = field;
    for (devices->count = 0; devices->count < CT_BENCH_MAX_DEVICES; text++) {
        text = read_number(text, 0, &devices->numbers[devices->count++]);
        if (text && !*text)
            return true;
        if (!text || *text != ',')
            break;
    }
    return ct_error_set(error, 0, "a list of at most %d GPU numbers, such as 0,2,3", CT_BENCH_MAX_DEVICES);
}

static bool parse_link(const struct ct_bench_flag *flag, const char *text, void *field, struct ct_error *error)
{
    (void)flag;
    struct ct_bench_link *link = field;
    text = read_number(text, 0, &link->from);
    text = text && strspn(text, ",:->") > 0 ? read_number(text + strspn(text, ",:->"), 0, &link->to) : NULL;
    return (text && !*text && link->from != link->to) ||
           ct_error_set(error, 0, "a sending rank and another that receives, such as 1,2");
}

static bool parse_rate(const struct ct_bench_flag *flag, const char *text, void *field, struct ct_error *error)
{
    (void)flag;
    char size[32];
    size_t length = strlen(text);
    snprintf(size, sizeof size, "%.*s", (int)(length > 2 && strcmp(text + length - 2, "/s") == 0 ? length - 2 : length),
             text);
    return (length < sizeof size && ct_parse_size(size, field)) ||
           ct_error_set(error, 0, "bytes a second, such as 50M, or 0 to stop the link");
}

static const char *const placements[] = {"out", "in", NULL};
static const char *const streams[] = {"own", "default", NULL};
static const char *const memories[] = {"device", "managed", NULL};

#define FIELD(member) offsetof(struct ct_bench_options, member)

const struct ct_bench_flag ct_flags[] = {
    {"backend", 0, "NAME", FIELD(backend), parse_choice, .choices = ct_backend_names,
     .help = "nccl, nvshmem or mpi (the GPU if there is one)"},
    {"minbytes", 'b', "SIZE", FIELD(min_bytes), parse_size, .help = "first size (8)"},
    {"maxbytes", 'e', "SIZE", FIELD(max_bytes), parse_size, .help = "last size (128M)"},
    {"stepfactor", 'f', "N", FIELD(step_factor), parse_number, .minimum = 2, .help = "multiply the size by N (2)"},
    {"stepbytes", 'i', "SIZE", FIELD(step_bytes), parse_size, .help = "add SIZE to the size instead"},
    {"iters", 'n', "N", FIELD(iterations), parse_number, .minimum = 1, .help = "timed iterations (20)"},
    {"warmup_iters", 'w', "N", FIELD(warmups), parse_number, .help = "iterations before those (5)"},
    {"check", 'c', "0|1", FIELD(check), parse_switch, .help = "run once more and check the result (1)"},
    {"datatype", 'd', "TYPE", FIELD(type), parse_choice, .choices = ct_element_names, .takes_all = true,
     .help = "int8, int32, half, bfloat16, double and so on, or all (float)"},
    {"op", 'o', "OP", FIELD(op), parse_choice, .choices = ct_reduce_op_names, .takes_all = true,
     .trait = CT_WORKLOAD_REDUCES, .help = "sum, prod, max, min, avg or all (sum)"},
    {"root", 'r', "RANK", FIELD(root), parse_number, .takes_all = true, .is_rank = true, .trait = CT_WORKLOAD_ROOTED,
     .help = "the root, or all for each in turn (0)"},
    {"placement", 0, "WHICH", FIELD(placement), parse_choice, .choices = placements, .takes_all = true,
     .trait = CT_WORKLOAD_IN_PLACE, .help = "out (of place), in (place) or all (all)"},
    {"stream", 0, "WHICH", FIELD(default_stream), parse_choice, .choices = streams,
     .help = "own or default CUDA stream (own)"},
    {"memory", 0, "KIND", FIELD(managed), parse_choice, .choices = memories, .trait = CT_WORKLOAD_COMPUTES,
     .help = "device or managed (device)"},
    {"devices", 0, "LIST", FIELD(devices), parse_devices, .help = "GPUs for the ranks of each host, such as 0,2 (all)"},
    {"ngpus", 'g', "1", FIELD(gpus_per_rank), parse_number, .minimum = 1, .help = "GPUs for each rank; always 1"},
    {"json", 0, NULL, FIELD(json), parse_switch, .help = "print JSON instead of a table"},
    {"late-rank", 0, "RANK", FIELD(faults.late_rank), parse_number, .is_rank = true,
     .help = "this rank sleeps before every timed iteration"},
    {"late-ms", 0, "N", FIELD(faults.late_ms), parse_number, .help = "for this many milliseconds (50)"},
    {"skip-rank", 0, "RANK", FIELD(faults.skip_rank), parse_number, .is_rank = true,
     .help = "this rank leaves out one iteration and goes on"},
    {"stall-rank", 0, "RANK", FIELD(faults.stall_rank), parse_number, .is_rank = true,
     .help = "this rank sleeps for ever instead of one iteration"},
    {"mismatch-rank", 0, "RANK", FIELD(faults.mismatch_rank), parse_number, .is_rank = true,
     .trait = CT_WORKLOAD_REDUCES, .help = "this rank passes half the count in one iteration"},
    {"slow-link", 0, "FROM,TO", FIELD(faults.slow_link), parse_link,
     .help = "slow the TCP connections from one rank to another"},
    {"slow-rate", 0, "SIZE", FIELD(faults.slow_rate), parse_rate,
     .help = "to this many bytes a second each; 0 stops them (50M)"},
    {"fault-at", 0, "N", FIELD(faults.iteration), parse_number, .minimum = 1,
     .help = "which timed iteration of the first size that is (the last; for a link, the first)"},
    {"corrupt-rank", 0, "RANK", FIELD(faults.corrupt_rank), parse_number, .is_rank = true,
     .help = "this rank damages its results before they are checked"},
    {"help", 'h', NULL, FIELD(help), parse_switch, .help = "print this"},
    {"version", 0, NULL, FIELD(version), parse_switch, .help = "print the version"},
};
