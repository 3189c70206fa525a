/* Prints results in the columns of nccl-tests. Every line that is not a result starts with '#'. */
#include <inttypes.h>
#include <string.h>

#include "bench/output.h"

#define MAX_RANKS_IN_MATRIX 16
#define MAX_LINKS_NAMED 32

static double busbw_sum;
static int busbw_count;

static bool runs(const struct ct_bench_job *job, int placement)
{
    return job->options.placement == CT_BENCH_ALL || job->options.placement == placement;
}

static void print_places(const struct ct_bench_job *job)
{
    if (job->options.backend == CT_BENCH_UNSET && job->kind == CT_BACKEND_MPI)
        printf("# Running on CPUs: %s.\n", job->no_gpu.message);
    for (int rank = 0; rank < job->ranks; rank++) {
        const struct ct_bench_job_place *place = &job->places[rank];
        if (place->device_number >= 0)
            printf("#   rank %d on %s, GPU %d (%s)\n", rank, place->host, place->device_number, place->device.name);
        else
            printf("#   rank %d on %s\n", rank, place->host);
    }
    if (job->shares_device)
        puts("# Ranks share a GPU and take turns on it, so the times mean little.");
}

static void print_heading(const struct ct_bench_job *job, const char *left, const char *out_of_place,
                          const char *in_place)
{
    printf("#%s%s%s\n", left, runs(job, CT_BENCH_OUT_OF_PLACE) ? out_of_place : "",
           runs(job, CT_BENCH_IN_PLACE) ? in_place : "");
}

static void print_title(const struct ct_bench_job *job)
{
    const struct ct_bench_options *options = &job->options;
    printf("# commtrace-bench %s: backend %s, ranks %d, warm-up iterations %d, iterations %d\n",
           options->workload->name, ct_backend_names[job->kind], job->ranks, options->warmups, options->iterations);
    print_places(job);
    puts("#");
}

static void begin(const struct ct_bench_job *job)
{
    const struct ct_bench_options *options = &job->options;
    print_title(job);
    static const char names[] = "       time   algbw   busbw  #wrong";
    static const char units[] = "       (us)  (GB/s)  (GB/s)        ";
    if (options->workload->traits & CT_WORKLOAD_IN_PLACE)
        print_heading(job, "                                                   ", "               out-of-place        ",
                      "                 in-place");
    print_heading(job, "       size         count      type   redop    root", names, names);
    print_heading(job, "        (B)    (elements)                          ", units, units);
    fflush(stdout);
}

static void print_cell(const struct ct_bench_job *job, const struct ct_row *row, const struct ct_measurement *cell)
{
    printf(" %10.2f %7.2f", cell->seconds * 1e6, ct_bench_output_algbw(row, cell));
    if (job->options.workload->bus_factor) {
        printf(" %7.2f", ct_bench_output_busbw(job, row, cell));
        busbw_sum += ct_bench_output_busbw(job, row, cell);
        busbw_count++;
    } else {
        printf(" %7s", "N/A");
    }
    if (job->options.check)
        printf(" %7" PRIu64, cell->wrong);
    else
        printf(" %7s", "N/A");
}

static void print_row(const struct ct_bench_job *job, const struct ct_row *row)
{
    unsigned traits = job->options.workload->traits;
    printf("%12" PRIu64 "  %12zu  %8s  %6s  %6d", row->bytes, row->what.count, ct_element_names[row->what.type],
           traits & CT_WORKLOAD_REDUCES ? ct_reduce_op_names[row->what.op] : "none",
           traits & CT_WORKLOAD_ROOTED ? row->what.root : -1);
    for (int i = 0; i < CT_BENCH_PLACEMENT_COUNT; i++)
        if (row->cells[i].taken)
            print_cell(job, row, &row->cells[i]);
    putchar('\n');
    fflush(stdout);
}

static void end(const struct ct_bench_job *job, uint64_t wrong)
{
    if (job->options.check)
        printf("# Out of bounds values : %" PRIu64 " %s\n", wrong, wrong ? "FAILED" : "OK");
    if (busbw_count > 0)
        printf("# Avg bus bandwidth    : %g\n", busbw_sum / busbw_count);
}

static void print_matrix(const struct ct_bench_job *job, const struct ct_pairs *pairs)
{
    printf("# GB/s for %" PRIu64 " bytes, from the rank at the left to the rank at the top\n#    ", pairs->bytes);
    for (int to = 0; to < job->ranks; to++)
        printf(" %7d", to);
    for (int i = 0; i < job->ranks * job->ranks; i++) {
        if (i % job->ranks == 0)
            printf("\n%5d", i / job->ranks);
        if (pairs->at[i].seconds > 0)
            printf(" %7.2f", (double)pairs->bytes / 1e9 / pairs->at[i].seconds);
        else
            printf(" %7s", "-");
    }
    putchar('\n');
}

/* Whether a host has links to two others or more, and all those that leave it, or else enter it, are slow. */
static bool has_only_slow_links(const struct ct_bench_job *job, const struct ct_pairs *pairs, const char *host,
                                bool leaving)
{
    const char *first_other = NULL;
    bool has_several = false;
    for (int own = 0; own < job->ranks; own++)
        for (int other = 0; other < job->ranks && strcmp(job->places[own].host, host) == 0; other++) {
            const char *other_host = job->places[other].host;
            if (strcmp(other_host, host) == 0)
                continue;
            if (!pairs->at[leaving ? own * job->ranks + other : other * job->ranks + own].is_slow)
                return false;
            first_other = first_other ? first_other : other_host;
            has_several |= strcmp(other_host, first_other) != 0;
        }
    return has_several;
}

static void print_slow_hosts(const struct ct_bench_job *job, const struct ct_pairs *pairs)
{
    for (int rank = 0; rank < job->ranks; rank++) {
        const char *host = job->places[rank].host;
        int first = 0;
        while (strcmp(job->places[first].host, host) != 0)
            first++;
        bool out = first == rank && has_only_slow_links(job, pairs, host, true);
        bool in = first == rank && has_only_slow_links(job, pairs, host, false);
        if (out || in)
            printf("# SLOW: every link %s host %s. Check its adapter and cable\n",
                   out && in ? "from and to"
                   : out     ? "from"
                             : "to",
                   host);
    }
}

static void print_pairs(const struct ct_bench_job *job, const struct ct_pairs *pairs)
{
    print_title(job);
    if (job->ranks <= MAX_RANKS_IN_MATRIX)
        print_matrix(job, pairs);
    if (pairs->slow_count > 0)
        print_slow_hosts(job, pairs);
    for (int i = 0, named = 0; i < job->ranks * job->ranks && named < MAX_LINKS_NAMED; i++) {
        const struct ct_pair *pair = &pairs->at[i];
        int from = i / job->ranks, to = i % job->ranks;
        named += pair->is_slow;
        if (pair->is_slow)
            printf("# SLOW: from rank %d on %s to rank %d on %s, %.3g GB/s where %.3g is typical\n", from,
                   job->places[from].host, to, job->places[to].host, (double)pairs->bytes / 1e9 / pair->seconds,
                   (double)pairs->bytes / 1e9 / pair->typical);
    }
    printf("# Slow links           : %d of %d %s\n", pairs->slow_count, job->ranks * (job->ranks - 1),
           pairs->slow_count > 0 ? "FAILED" : "OK");
    end(job, pairs->wrong);
}

const struct ct_bench_output ct_bench_output_table = {begin, print_row, end, print_pairs};
