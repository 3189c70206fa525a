/* A rank that comes late may only have been kept waiting itself. So each wait is compared with the earlier waits of
 * both ranks, back to when the two were last in step.
 *
 * Rank 0 waits 10 ms for rank 1. Since the two were last in step, rank 1 has itself waited 8 ms for rank 2, and rank 0
 * for nobody. So 8 ms go to rank 2, and only the other 2 ms to rank 1. Had rank 0 waited 3 ms for rank 3 meanwhile, it
 * would have come 3 ms later itself, and only 8 - 3 = 5 ms would go to rank 2.
 *
 * Each wait is remembered with the rank that caused most of it, so blame passes along a chain of any length. A time in
 * which commtrace stalled a rank counts as a wait of that rank, with commtrace as its origin. */
#include "lib/analysis/waits/blame.h"

#include <sys/param.h>

#include "lib/base/intervals.h"

/* A longer wait earns a longer look back, so short ones stay cheap. */
#define LEAST_STEPS 8
#define NS_PER_STEP 2048

#define LEAST_HISTORY 16
#define MOST_HISTORY 256
#define HISTORY_IN_ALL (1 << 19)

#define SEVERAL (UINT32_MAX - 1) /* as a partner: the entry stands for several waits */

struct past_wait {
    int64_t begin, end, ns;
    uint32_t partner;
    uint32_t origin; /* which caused most of it */
};

struct ct_blamed_process {
    struct past_wait *history; /* the oldest first */
    struct ct_intervals waiting;
    /* While it has waited on only one location, that is `location`, and `waiting` serves for it too. */
    struct ct_intervals *waiting_by_location;
    uint32_t location;
};

/* The weighted majority vote of Boyer and Moore: finds the origin of more than half, if there is one. */
struct vote {
    uint32_t leader;
    int64_t lead;
};

void ct_blame_open(size_t process_count, struct ct_blame *blame)
{
    *blame = (struct ct_blame){.processes = ct_array_reach(NULL, sizeof *blame->processes, process_count),
                               .history_limit = MOST_HISTORY,
                               .interval_limit = ct_intervals_limit(process_count)};
    while (blame->history_limit > LEAST_HISTORY && blame->history_limit * process_count > HISTORY_IN_ALL)
        blame->history_limit /= 2;
}

static void cast_vote(struct vote *vote, uint32_t origin, int64_t ns)
{
    vote->lead += origin == vote->leader ? ns : -ns;
    if (vote->lead < 0)
        *vote = (struct vote){origin, -vote->lead};
}

/* Of an entry for several waits it is unknown whether the ranks were in step among them. They surely were not while
 * `edge` lasted, so only that share counts. */
static int64_t share_within(const struct past_wait *past, const struct ct_edge *edge)
{
    if (past->begin >= edge->begin)
        return past->ns;
    return (int64_t)((double)past->ns * (double)MAX(past->end - edge->begin, 0) / (double)(past->end - past->begin));
}

static void find_inherited(const struct ct_blame *blame, const struct ct_edge *edge, struct ct_charge *charge)
{
    uint32_t waiter = edge->waiter.process, partner = edge->partner.process;
    const struct past_wait *mine = blame->processes[waiter].history, *theirs = blame->processes[partner].history;
    size_t my_count = arrlenu(mine), their_count = arrlenu(theirs);
    struct vote vote = {partner, 0};
    int64_t excess = 0;
    for (int64_t steps = LEAST_STEPS + charge->ns / NS_PER_STEP; steps > 0; steps--) {
        const struct past_wait *my = my_count > 0 ? &mine[my_count - 1] : NULL;
        const struct past_wait *their = their_count > 0 ? &theirs[their_count - 1] : NULL;
        if (!their && (!my || excess <= 0))
            break;
        if (my && their && my->end == their->end && my->partner == their->partner && my->partner < SEVERAL)
            break; /* one arrival set both free */

        if (my && (!their || my->end > their->end)) {
            if (my->partner == partner || my->partner == edge->last || my->partner == SEVERAL)
                break;
            excess -= my->ns;
            my_count--;
            continue;
        }
        if (their->partner == waiter || their->origin == waiter)
            break;
        int64_t ns = their->partner == SEVERAL ? share_within(their, edge) : their->ns;
        excess += ns;
        cast_vote(&vote, their->origin, ns);
        if (ns < their->ns)
            break;
        their_count--;
    }
    charge->origin = vote.leader;
    charge->inherited_ns = vote.leader == partner ? 0 : MIN(MAX(excess, 0), charge->ns);
}

/* A full history joins its older half in pairs. So it always reaches back to the start, ever more coarsely. */
static void remember(const struct ct_blame *blame, struct ct_blamed_process *process, struct past_wait wait)
{
    struct past_wait *history = process->history;
    if (arrlenu(history) == blame->history_limit) {
        size_t pairs = blame->history_limit / 4;
        for (size_t i = 0; i < pairs; i++) {
            const struct past_wait *a = &history[2 * i], *b = a + 1;
            history[i] = (struct past_wait){MIN(a->begin, b->begin), b->end, a->ns + b->ns, SEVERAL,
                                            a->ns > b->ns ? a->origin : b->origin};
        }
        arrdeln(process->history, pairs, pairs);
    }
    arrput(process->history, wait);
}

static void count_once(struct ct_blame *blame, const struct ct_edge *edge, struct ct_charge *charge)
{
    struct ct_blamed_process *process = &blame->processes[edge->waiter.process];
    if (process->waiting.spans == NULL)
        process->location = edge->waiter.location;
    if (process->waiting_by_location == NULL && process->location != edge->waiter.location)
        *CT_ARRAY_AT(process->waiting_by_location, process->location) = ct_intervals_copy(&process->waiting);

    blame->uncertain_ns += ct_intervals_forgotten(&process->waiting, edge->begin, edge->end);
    charge->ns = charge->call_ns = ct_intervals_add(&process->waiting, edge->begin, edge->end, blame->interval_limit);
    if (process->waiting_by_location != NULL) {
        struct ct_intervals *own = CT_ARRAY_AT(process->waiting_by_location, edge->waiter.location);
        charge->call_ns = ct_intervals_add(own, edge->begin, edge->end, blame->interval_limit);
        charge->ns = MIN(charge->ns, charge->call_ns);
    }
}

struct ct_charge ct_blame_charge(struct ct_blame *blame, const struct ct_edge *edge)
{
    uint32_t waiter = edge->waiter.process;
    uint32_t partner = edge->kind == CT_EDGE_STALL ? CT_ORIGIN_TRACER : edge->partner.process;
    struct ct_charge charge = {.origin = partner};
    count_once(blame, edge, &charge);
    if (charge.ns == 0)
        return charge;

    if (partner != waiter && partner != CT_ORIGIN_TRACER)
        find_inherited(blame, edge, &charge);
    remember(blame, &blame->processes[waiter],
             (struct past_wait){edge->begin, edge->end, charge.ns, partner == CT_ORIGIN_TRACER ? partner : edge->last,
                                charge.inherited_ns > charge.ns / 2 ? charge.origin : partner});
    return charge;
}

void ct_blame_close(struct ct_blame *blame)
{
    for (size_t i = 0; i < arrlenu(blame->processes); i++) {
        struct ct_blamed_process *process = &blame->processes[i];
        for (size_t j = 0; j < arrlenu(process->waiting_by_location); j++)
            ct_intervals_free(&process->waiting_by_location[j]);
        arrfree(process->waiting_by_location);
        ct_intervals_free(&process->waiting);
        arrfree(process->history);
    }
    arrfree(blame->processes);
}
