/* Prints results in the columns of nccl-tests. Every line that is not a result starts with '#'. */
#include <inttypes.h>

#include "bench/output.h"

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

static void begin(const struct ct_bench_job *job)
{
    const struct ct_bench_options *options = &job->options;
    printf("# commtrace-bench %s: backend %s, ranks %d, warm-up iterations %d, iterations %d\n",
           options->workload->name, ct_backend_names[job->kind], job->ranks, options->warmups, options->iterations);
    print_places(job);
    puts("#");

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

const struct ct_bench_output ct_bench_output_table = {begin, print_row, end};
