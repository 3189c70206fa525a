/* The thresholds. They err towards silence, since whatever falls short of them is still in the tables. */
#include "lib/analysis/findings.h"

#include <sys/param.h>

#include "lib/base/array.h"

#define MILLISECOND 1000000LL

#define STRAGGLER_LEAST_NS (100 * MILLISECOND)
#define STRAGGLER_LEAST_SHARE 0.02
#define STRAGGLER_TIMES_TYPICAL 5
#define STRAGGLER_LEAST_SPREAD 4
#define STRAGGLER_ONCE_NS (750 * MILLISECOND)
#define STRAGGLER_LIMIT 64
#define EXPOSED_LEAST_NS (2000 * MILLISECOND)
#define EXPOSED_LEAST_SHARE 0.2
#define FLOOD_LEAST_MESSAGES 10000

struct peers {
    int64_t *delays;                          /* sorted */
    int64_t most_communication, least_set_up; /* of any rank */
};

static int64_t time_communicating(const struct ct_rank_row *row)
{
    return row->own.communication_ns + row->own.gpu_communication_ns;
}

static int compare_times(const void *left, const void *right)
{
    return ct_array_order(*(const int64_t *)left, *(const int64_t *)right);
}

static int compare_costs(const void *left, const void *right)
{
    const struct ct_finding *a = left, *b = right;
    int order = ct_array_order(b->ns, a->ns);
    order = order ? order : ct_array_order(a->kind, b->kind);
    return order || !a->rank || !b->rank ? order : ct_array_order(a->rank->rank, b->rank->rank);
}

/* A busy machine makes every rank late by turns, or one rank once; and it stops ranks inside their calls as readily as
 * outside. A straggler is late far more than the typical rank, and because it has more to do: again and again, or for a
 * long time that a slow start does not explain. */
static bool is_straggler(const struct ct_ranks *ranks, uint32_t process, const struct peers *peers)
{
    const struct ct_rank_row *row = &ranks->rows[process];
    if (row->delay_ns < STRAGGLER_LEAST_NS)
        return false;

    double span = (double)(ranks->communicating.end - ranks->communicating.begin);
    int64_t typical = peers->delays[(arrlenu(peers->delays) - 1) / 2];
    bool is_repeated = ct_ranks_delay_spread(ranks, process) >= STRAGGLER_LEAST_SPREAD;
    bool is_long = row->delay_ns - (row->own.set_up_ns - peers->least_set_up) >= STRAGGLER_ONCE_NS;
    return (double)row->delay_ns >= STRAGGLER_LEAST_SHARE * span &&
           row->delay_ns / STRAGGLER_TIMES_TYPICAL >= typical && (is_repeated || is_long) &&
           peers->most_communication - time_communicating(row) >= row->delay_ns / 2;
}

static void explain_straggler(const struct ct_ranks *ranks, const struct ct_work *work, struct ct_finding *finding)
{
    for (size_t i = 0; i < arrlenu(ranks->waits) && !finding->wait; i++)
        if (ranks->waits[i].cause == finding->rank->rank)
            finding->wait = &ranks->waits[i];

    uint32_t process = (uint32_t)(finding->rank - ranks->rows);
    const struct ct_region *range = ct_work_excess(work, process, &finding->range_ns);
    finding->range = finding->range_ns >= finding->rank->delay_ns / 2 ? range : NULL;
}

static struct ct_finding *find_stragglers(const struct ct_ranks *ranks, const struct ct_work *work)
{
    struct peers peers = {.least_set_up = INT64_MAX};
    for (size_t i = 0; i < arrlenu(ranks->rows); i++) {
        arrput(peers.delays, ranks->rows[i].delay_ns);
        peers.least_set_up = MIN(peers.least_set_up, ranks->rows[i].own.set_up_ns);
        peers.most_communication = MAX(peers.most_communication, time_communicating(&ranks->rows[i]));
    }
    ct_array_sort(peers.delays, sizeof *peers.delays, compare_times);

    struct ct_finding *found = NULL;
    for (uint32_t i = 0; i < arrlenu(ranks->rows); i++) {
        struct ct_finding finding = {
            .kind = CT_FINDING_STRAGGLER, .ns = ranks->rows[i].caused_ns, .rank = &ranks->rows[i]};
        if (is_straggler(ranks, i, &peers))
            arrput(found, finding);
    }
    arrfree(peers.delays);

    ct_array_sort(found, sizeof *found, compare_costs);
    if (arrlenu(found) > STRAGGLER_LIMIT)
        arrsetlen(found, STRAGGLER_LIMIT);
    for (size_t i = 0; i < arrlenu(found); i++)
        explain_straggler(ranks, work, &found[i]);
    return found;
}

/* Overlap can save no more than the lesser of transfer and unused compute, and it does not cure waiting. */
static void find_exposed(const struct ct_ranks *ranks, struct ct_finding **found)
{
    struct ct_finding finding = {.kind = CT_FINDING_EXPOSED_COMMUNICATION};
    int64_t most = 0;
    for (size_t i = 0; i < arrlenu(ranks->rows); i++) {
        const struct ct_rank_row *row = &ranks->rows[i];
        int64_t ns =
            MAX(MIN(row->own.gpu_exposed_ns - row->wait_ns, row->own.gpu_compute_ns - row->own.gpu_hidden_ns), 0);
        finding.ns += ns;
        finding.rank = ns > most ? row : finding.rank;
        most = MAX(most, ns);
    }
    if (most >= EXPOSED_LEAST_NS &&
        (double)most >= EXPOSED_LEAST_SHARE * (double)(ranks->communicating.end - ranks->communicating.begin))
        arrput(*found, finding);
}

static struct ct_finding sum_suspicion(const struct ct_suspicious *suspicious, enum ct_suspicion suspicion)
{
    struct ct_finding finding = {.kind = CT_FINDING_SUSPICIOUS};
    for (size_t i = 0; i < arrlenu(suspicious->notes.rows); i++) {
        const struct ct_suspicious_row *row = &suspicious->notes.rows[i];
        if (row->suspicion != suspicion)
            continue;
        finding.suspicion = finding.suspicion ? finding.suspicion : row;
        finding.site_count++;
        finding.count += row->count;
        finding.ns += row->ns;
    }
    return finding;
}

static void add_suspicions(const struct ct_suspicious *suspicious, enum ct_suspicion first, enum ct_suspicion end,
                           struct ct_finding **found)
{
    for (enum ct_suspicion suspicion = first; suspicion < end; suspicion++) {
        struct ct_finding finding = sum_suspicion(suspicious, suspicion);
        if (finding.count > 0)
            arrput(*found, finding);
    }
}

struct ct_finding *ct_findings_judge(const struct ct_ranks *ranks, const struct ct_work *work,
                                     const struct ct_suspicious *suspicious)
{
    struct ct_finding *slow = find_stragglers(ranks, work);
    find_exposed(ranks, &slow);
    struct ct_finding flood = sum_suspicion(suspicious, CT_SUSPICION_TINY_MESSAGES);
    if (flood.count >= FLOOD_LEAST_MESSAGES)
        arrput(slow, flood);
    ct_array_sort(slow, sizeof *slow, compare_costs);

    struct ct_finding *found = NULL;
    add_suspicions(suspicious, 0, CT_SUSPICION_TINY_MESSAGES, &found);
    for (size_t i = 0; i < arrlenu(slow); i++)
        arrput(found, slow[i]);
    arrfree(slow);
    add_suspicions(suspicious, CT_SUSPICION_TINY_MESSAGES + 1, CT_SUSPICION_COUNT, &found);
    return found;
}
