#include "lib/analysis/slow/slowness.h"

#include <sys/param.h>

#include "lib/analysis/analysis.h"
#include "lib/base/memory.h"

#define MILLISECOND 1000000LL

#define STRAGGLER_LEAST_NS (100 * MILLISECOND)
#define STRAGGLER_LEAST_SHARE 0.02
#define STRAGGLER_TIMES_TYPICAL 5
#define STRAGGLER_LEAST_SPREAD 4
#define STRAGGLER_ONCE_NS (750 * MILLISECOND)
#define STRAGGLER_LIMIT 64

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

static void add_straggler(struct ct_analysis *analysis, uint32_t process)
{
    const struct ct_ranks *ranks = &analysis->ranks;
    const struct ct_rank_row *row = &ranks->rows[process];
    struct ct_slowness *slowness = ct_memory_allocate(1, sizeof *slowness);
    slowness->lost_ns = row->delay_ns;
    const struct ct_wait_row *wait = ranks->waits;
    while (wait->cause != row->rank)
        wait++;
    slowness->wait_function = wait->function;
    slowness->wait_path = wait->path;
    slowness->wait_kind = wait->edge_kind;
    const struct ct_region *range = ct_work_excess(&analysis->work, process, &slowness->range_ns);
    slowness->range = slowness->range_ns >= row->delay_ns / 2 ? range : NULL;
    arrput(analysis->slownesses, slowness);
    arrput(analysis->findings,
           ((struct ct_finding){CT_FINDING_STRAGGLER, .rank = row->rank, .ns = row->caused_ns, .gain_ns = row->delay_ns,
                                .path = wait->path, .details = slowness}));
}

void ct_slowness_find(struct ct_analysis *analysis)
{
    const struct ct_ranks *ranks = &analysis->ranks;
    struct peers peers = {.least_set_up = INT64_MAX};
    for (size_t i = 0; i < arrlenu(ranks->rows); i++) {
        arrput(peers.delays, ranks->rows[i].delay_ns);
        peers.least_set_up = MIN(peers.least_set_up, ranks->rows[i].own.set_up_ns);
        peers.most_communication = MAX(peers.most_communication, time_communicating(&ranks->rows[i]));
    }
    ct_array_sort(peers.delays, sizeof *peers.delays, compare_times);
    for (uint32_t i = 0; i < arrlenu(ranks->rows) && arrlenu(analysis->slownesses) < STRAGGLER_LIMIT; i++)
        if (is_straggler(ranks, i, &peers))
            add_straggler(analysis, i);
    arrfree(peers.delays);
}

void ct_slowness_free(struct ct_analysis *analysis)
{
    for (size_t i = 0; i < arrlenu(analysis->slownesses); i++)
        free(analysis->slownesses[i]);
    arrfree(analysis->slownesses);
}
