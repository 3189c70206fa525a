/* The loops around a measurement. */
#include "bench/sweep.h"

#include <inttypes.h>
#include <limits.h>

#include "bench/output.h"

struct sweep {
    struct ct_bench_job *job;
    const struct ct_bench_output *output;
    uint64_t measurements;
    uint64_t wrong;
};

static bool selects(int choice, int value)
{
    return choice == CT_BENCH_ALL || choice == value;
}

/* How much a case's size grows with each element of its count. */
static uint64_t bytes_per_count(const struct ct_bench_job *job, enum ct_element type)
{
    return ct_element_size(type) * (job->options.workload->traits & CT_WORKLOAD_ROOTED ? (uint64_t)job->ranks : 1);
}

/* 0 after the last size. */
static uint64_t next_size(const struct ct_bench_options *options, uint64_t size)
{
    if (options->step_bytes > 0)
        return options->max_bytes - size >= options->step_bytes ? size + options->step_bytes : 0;
    return size <= options->max_bytes / (uint64_t)options->step_factor ? size * (uint64_t)options->step_factor : 0;
}

static uint64_t last_size(const struct ct_bench_options *options)
{
    if (options->step_bytes > 0)
        return options->max_bytes - (options->max_bytes - options->min_bytes) % options->step_bytes;
    uint64_t size = options->min_bytes;
    while (next_size(options, size) > 0)
        size = next_size(options, size);
    return size;
}

static bool is_run(const struct ct_bench_job *job, int type, int op)
{
    const struct ct_bench_options *options = &job->options;
    return selects(options->type, type) && selects(options->op, op) &&
           (!(options->workload->traits & CT_WORKLOAD_REDUCES) || job->backend->can_reduce(type, op));
}

static bool check_sizes(const struct ct_bench_job *job, enum ct_element type, struct ct_error *error)
{
    const struct ct_bench_options *options = &job->options;
    uint64_t unit = bytes_per_count(job, type);
    uint64_t largest = last_size(options);
    bool counts_in_int = job->kind == CT_BACKEND_MPI || options->workload->traits & CT_WORKLOAD_COMPUTES;

    if (largest < unit)
        return ct_error_set(error, 0,
                            "%" PRIu64 " bytes is less than one %s for each rank; give a size of %" PRIu64 " or more",
                            largest, ct_element_names[type], unit);
    if (counts_in_int && largest / unit > INT_MAX)
        return ct_error_set(error, 0, "%" PRIu64 " bytes is more than the %d elements that one call takes; lower -e",
                            largest, INT_MAX);
    if (options->faults.mismatch_rank >= 0 && options->min_bytes < 2 * unit)
        return ct_error_set(error, 0, "--mismatch-rank halves the count, so it needs -b %" PRIu64 " or more", 2 * unit);
    return true;
}

bool ct_sweep_check(const struct ct_bench_job *job, struct ct_error *error)
{
    bool any = false;
    for (int type = 0; type < CT_ELEMENT_COUNT; type++)
        for (int op = 0; op < CT_REDUCE_COUNT; op++) {
            if (is_run(job, type, op) && !check_sizes(job, type, error))
                return false;
            any |= is_run(job, type, op);
        }
    if (any)
        return true;
    return ct_error_set(error, 0, "%s; choose another -d or -o",
                        job->kind == CT_BACKEND_MPI
                            ? "MPI has no avg and reduces no float shorter than 32 bits"
                            : "8-bit floats need NCCL 2.24, compute capability 9.0 and, for avg, two ranks");
}

static void run_row(struct sweep *sweep, struct ct_case what)
{
    struct ct_bench_job *job = sweep->job;
    struct ct_row row = {.what = what, .bytes = what.count * bytes_per_count(job, what.type)};
    for (int placement = 0; placement < CT_BENCH_PLACEMENT_COUNT; placement++) {
        if (!selects(job->options.placement, placement))
            continue;
        what.in_place = placement == CT_BENCH_IN_PLACE;
        row.cells[placement] = ct_measure(job, &what, sweep->measurements++ == 0);
        sweep->wrong += row.cells[placement].wrong;
    }
    if (job->rank == 0)
        sweep->output->row(job, &row);
}

static void run_roots_and_sizes(struct sweep *sweep, enum ct_element type, enum ct_reduce_op op)
{
    const struct ct_bench_job *job = sweep->job;
    for (int root = 0; root < job->ranks; root++) {
        if (!selects(job->options.root, root))
            continue;
        for (uint64_t size = job->options.min_bytes; size > 0; size = next_size(&job->options, size)) {
            size_t count = size / bytes_per_count(job, type);
            if (count > 0)
                run_row(sweep, (struct ct_case){.count = count, .type = type, .op = op, .root = root});
        }
    }
}

static void profile(const struct ct_bench_job *job, bool on)
{
    struct ct_error error;
    bool wanted = job->options.workload->traits & CT_WORKLOAD_PROFILED && job->backend->profile;
    if (wanted && !job->backend->profile(on, &error))
        ct_bench_job_abort(job, &error);
}

uint64_t ct_sweep_run(struct ct_bench_job *job)
{
    struct sweep sweep = {.job = job, .output = job->options.json ? &ct_bench_output_json : &ct_bench_output_table};
    if (job->rank == 0)
        sweep.output->begin(job);

    profile(job, true);
    for (int type = 0; type < CT_ELEMENT_COUNT; type++)
        for (int op = 0; op < CT_REDUCE_COUNT; op++)
            if (is_run(job, type, op))
                run_roots_and_sizes(&sweep, type, op);
    profile(job, false);

    if (job->rank == 0)
        sweep.output->end(job, sweep.wrong);
    return sweep.wrong;
}
