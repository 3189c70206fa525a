/* The ranks play a tournament, so that n ranks need n rounds and each is busy with one partner at a time. The pairs of
 * a round may still share an adapter or a switch. So a link that seems slow is timed again while all others rest, and
 * so is the typical link that it is compared with. */
#include "bench/pairs.h"

#include <stdlib.h>
#include <string.h>

#include "bench/output.h"
#include "bench/slow_link.h"
#include "lib/base/link_rule.h"

#define MAX_RETRIED 256
#define TAG 18

struct timing {
    double seconds;
    int link; /* sender * ranks + receiver */
};

struct check {
    struct ct_bench_job *job;
    struct ct_pairs pairs;
    struct ct_backend_message message;
    struct timing *timings; /* room for every link, and for every iteration */
    struct ct_error error;
};

static void require(struct check *check, bool ok)
{
    if (!ok)
        ct_bench_job_abort(check->job, &check->error);
}

static int compare_timings(const void *left, const void *right)
{
    const struct timing *a = left, *b = right;
    return a->seconds != b->seconds ? (a->seconds > b->seconds) - (a->seconds < b->seconds) : a->link - b->link;
}

/* The receiver asks for the message, so that its clock alone tells the time. */
static double pass_once(struct check *check, int from, int to)
{
    const struct ct_bench_job *job = check->job;
    double start = MPI_Wtime();
    if (job->rank == to)
        MPI_Send(NULL, 0, MPI_BYTE, from, TAG, job->control);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, to, TAG, job->control, MPI_STATUS_IGNORE);
    require(check,
            job->backend->pass(&check->message, from, to, &check->error) && ct_bench_job_wait(job, &check->error));
    return MPI_Wtime() - start;
}

static void check_message(struct check *check, int from)
{
    struct ct_pattern expected;
    ct_pattern_constant(check->message.type, from, &expected);
    require(check, ct_workload_compare(check->job, &expected, check->message.receive, check->message.count,
                                       &check->pairs.wrong, &check->error));
}

/* Both ranks call it, and the receiver gets the result. A busy host only adds time, so that is the lower quartile. */
static double time_link(struct check *check, int from, int to)
{
    const struct ct_bench_job *job = check->job;
    const struct ct_bench_options *options = &job->options;
    if (job->rank == to && options->check)
        require(check, ct_workload_spoil(job, check->pairs.bytes, job->receive, &check->error));
    for (int i = 0; i < options->warmups; i++)
        pass_once(check, from, to);
    if (from == options->faults.slow_link.from && to == options->faults.slow_link.to)
        require(check, ct_slow_link_find(job, &check->error) && ct_slow_link_plant(job, &check->error));
    for (int i = 0; i < options->iterations; i++)
        check->timings[i] = (struct timing){.seconds = pass_once(check, from, to)};
    if (job->rank == to && options->check)
        check_message(check, from);
    qsort(check->timings, (size_t)options->iterations, sizeof *check->timings, compare_timings);
    return job->rank == to ? check->timings[options->iterations / 4].seconds : 0;
}

/* In round r, the ranks whose numbers add up to r meet. */
static void time_all_links(struct check *check)
{
    const struct ct_bench_job *job = check->job;
    size_t ranks = (size_t)job->ranks;
    double *seconds = calloc(ranks * ranks, sizeof *seconds); /* by receiver, then sender */
    require(check, seconds || ct_error_set(&check->error, 0, "cannot allocate a time for each pair"));
    if (seconds == NULL)
        return;
    for (int round = 0; round < job->ranks; round++) {
        int partner = (round - job->rank + job->ranks) % job->ranks;
        int low = partner < job->rank ? partner : job->rank, high = partner + job->rank - low;
        MPI_Barrier(job->control);
        if (low == high)
            continue;
        double upwards = time_link(check, low, high);
        seconds[(size_t)job->rank * ranks + (size_t)partner] = upwards + time_link(check, high, low);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, seconds, job->ranks, MPI_DOUBLE, job->control);
    for (size_t i = 0; i < ranks * ranks; i++)
        check->pairs.at[i].seconds = seconds[i % ranks * ranks + i / ranks];
    free(seconds);
}

static double time_alone(struct check *check, int link)
{
    const struct ct_bench_job *job = check->job;
    int from = link / job->ranks, to = link % job->ranks;
    MPI_Barrier(job->control);
    double seconds = job->rank == from || job->rank == to ? time_link(check, from, to) : 0;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, to, job->control);
    return seconds;
}

static bool is_within_host(const struct ct_bench_job *job, int link)
{
    return strcmp(job->places[link / job->ranks].host, job->places[link % job->ranks].host) == 0;
}

/* Returns how many are slow. */
static int mark_slow(struct check *check, bool within_host, double typical)
{
    int count = 0;
    for (int link = 0; link < check->job->ranks * check->job->ranks; link++) {
        struct ct_pair *pair = &check->pairs.at[link];
        if (pair->seconds == 0 || is_within_host(check->job, link) != within_host)
            continue;
        pair->is_slow =
            (pair->typical == 0 || pair->is_slow) &&
            ct_link_is_slow(pair->seconds / typical, (double)check->pairs.bytes / pair->seconds, within_host);
        pair->typical = typical;
        count += pair->is_slow;
    }
    return count;
}

static void judge(struct check *check, bool within_host)
{
    const struct ct_bench_job *job = check->job;
    size_t count = 0;
    for (int link = 0; link < job->ranks * job->ranks; link++)
        if (check->pairs.at[link].seconds > 0 && is_within_host(job, link) == within_host)
            check->timings[count++] = (struct timing){check->pairs.at[link].seconds, link};
    if (count == 0)
        return;
    qsort(check->timings, count, sizeof *check->timings, compare_timings);
    struct timing typical = check->timings[ct_link_typical(count)];
    int slow_count = mark_slow(check, within_host, typical.seconds);
    if (slow_count > 0 && slow_count <= MAX_RETRIED) {
        for (int link = 0; link < job->ranks * job->ranks; link++)
            if (check->pairs.at[link].is_slow && is_within_host(job, link) == within_host)
                check->pairs.at[link].seconds = time_alone(check, link);
        slow_count = mark_slow(check, within_host, time_alone(check, typical.link));
    }
    check->pairs.slow_count += slow_count;
}

bool ct_pairs_run(struct ct_bench_job *job)
{
    size_t links = (size_t)job->ranks * (size_t)job->ranks, count = job->options.max_bytes / sizeof(float);
    struct check check = {job,
                          {count * sizeof(float), calloc(links, sizeof(struct ct_pair)), 0, 0},
                          {job->send, job->receive, count, CT_ELEMENT_FLOAT},
                          calloc(links + (size_t)job->options.iterations, sizeof(struct timing)),
                          {0}};
    struct ct_pattern own;
    ct_pattern_constant(CT_ELEMENT_FLOAT, job->rank, &own);
    if (!check.pairs.at || !check.timings) {
        ct_error_set(&check.error, 0, "cannot allocate a time for each pair");
        ct_bench_job_abort(job, &check.error);
    }
    require(&check, ct_workload_upload(job, &own, count, job->send, &check.error));
    time_all_links(&check);
    judge(&check, true);
    judge(&check, false);

    uint64_t wrong = check.pairs.wrong;
    MPI_Reduce(&wrong, &check.pairs.wrong, 1, MPI_UINT64_T, MPI_SUM, 0, job->control);
    if (job->rank == 0)
        (job->options.json ? &ct_bench_output_json : &ct_bench_output_table)->pairs(job, &check.pairs);
    free(check.pairs.at);
    free(check.timings);
    return job->rank != 0 || (check.pairs.slow_count == 0 && check.pairs.wrong == 0);
}

const struct ct_workload ct_workload_pairs = {
    .name = "pairs",
    .summary = "send from every rank to every other, and name the slow links",
    .traits = CT_WORKLOAD_PAIRS,
    .type = CT_ELEMENT_FLOAT,
    .host_buffers = 1,
};
