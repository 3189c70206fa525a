/* Collects results and prints them as one JSON object. */
#include <jansson.h>

#include "bench/output.h"

static json_t *results;

static json_t *integer_if(bool applies, uint64_t value)
{
    return applies ? json_integer((json_int_t)value) : json_null();
}

static void begin(const struct ct_bench_job *job)
{
    (void)job;
    results = json_array();
}

static json_t *describe(const struct ct_bench_job *job, const struct ct_row *row, int placement)
{
    const struct ct_workload *workload = job->options.workload;
    const struct ct_measurement *cell = &row->cells[placement];
    json_t *result = json_object();
    json_object_set_new(result, "bytes", json_integer((json_int_t)row->bytes));
    json_object_set_new(result, "count", json_integer((json_int_t)row->what.count));
    json_object_set_new(result, "type", json_string(ct_element_names[row->what.type]));
    json_object_set_new(result, "op",
                        workload->traits & CT_WORKLOAD_REDUCES ? json_string(ct_reduce_op_names[row->what.op])
                                                               : json_null());
    json_object_set_new(result, "root", integer_if(workload->traits & CT_WORKLOAD_ROOTED, (uint64_t)row->what.root));
    json_object_set_new(result, "in_place", json_boolean(placement == CT_BENCH_IN_PLACE));
    json_object_set_new(result, "seconds", json_real(cell->seconds));
    json_object_set_new(result, "algbw", json_real(ct_bench_output_algbw(row, cell)));
    json_object_set_new(result, "busbw",
                        workload->bus_factor ? json_real(ct_bench_output_busbw(job, row, cell)) : json_null());
    json_object_set_new(result, "wrong", integer_if(job->options.check, cell->wrong));
    return result;
}

static void add_row(const struct ct_bench_job *job, const struct ct_row *row)
{
    for (int i = 0; i < CT_BENCH_PLACEMENT_COUNT; i++)
        if (row->cells[i].taken)
            json_array_append_new(results, describe(job, row, i));
}

static json_t *describe_ranks(const struct ct_bench_job *job)
{
    json_t *ranks = json_array();
    for (int rank = 0; rank < job->ranks; rank++) {
        const struct ct_bench_job_place *place = &job->places[rank];
        json_t *device = integer_if(place->device_number >= 0, (uint64_t)place->device_number);
        json_array_append_new(
            ranks, json_pack("{si so? so}", "rank", rank, "host", json_string(place->host), "device", device));
    }
    return ranks;
}

static void end(const struct ct_bench_job *job, uint64_t wrong)
{
    const struct ct_bench_options *options = &job->options;
    json_t *run = json_pack("{ss ss so sb si si so so}", "workload", options->workload->name, "backend",
                            ct_backend_names[job->kind], "ranks", describe_ranks(job), "shared_gpu", job->shares_device,
                            "warmup_iterations", options->warmups, "iterations", options->iterations, "results",
                            results, "wrong", integer_if(options->check, wrong));
    json_dumpf(run, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(run);
}

static void print_pairs(const struct ct_bench_job *job, const struct ct_pairs *pairs)
{
    begin(job);
    for (int i = 0; i < job->ranks * job->ranks; i++) {
        const struct ct_pair *pair = &pairs->at[i];
        if (pair->seconds > 0)
            json_array_append_new(results,
                                  json_pack("{si si sI sf sf sb}", "from", i / job->ranks, "to", i % job->ranks,
                                            "bytes", (json_int_t)pairs->bytes, "seconds", pair->seconds, "algbw",
                                            (double)pairs->bytes / 1e9 / pair->seconds, "slow", pair->is_slow));
    }
    end(job, pairs->wrong);
}

const struct ct_bench_output ct_bench_output_json = {begin, add_row, end, print_pairs};
