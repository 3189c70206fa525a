/* Go back to when waiter and partner were last in step. Had neither waited since, the wait would have been shorter by
 * what the partner waited more than the waiter. That part belongs to whoever held the partner up. */
#include "lib/analysis/waits/blame.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/intervals.h"

/* Waits remembered per process. A longer wait earns a longer look back, so short ones stay cheap. */
#define HISTORY 256
#define LEAST_STEPS 8
#define NS_PER_STEP 2048

struct past_wait {
    int64_t end, ns;
    uint32_t partner;
    uint32_t origin; /* which caused most of it */
};

struct ct_blamed_process {
    struct past_wait *history; /* a ring */
    uint64_t wait_count;
    struct ct_intervals waiting;
    struct ct_intervals *waiting_by_location;
};

/* Reads a history from the newest wait back. */
struct look {
    const struct ct_blamed_process *process;
    uint64_t left;
};

/* The weighted majority vote of Boyer and Moore: finds the origin of more than half, if there is one. */
struct vote {
    uint32_t leader;
    int64_t lead;
};

void ct_blame_open(size_t process_count, struct ct_blame *blame)
{
    blame->processes = ct_array_reach(NULL, sizeof *blame->processes, process_count);
    blame->intervals_limit = ct_intervals_limit(process_count);
}

static const struct past_wait *peek(const struct look *look)
{
    if (look->left == 0 || look->process->wait_count - look->left >= HISTORY)
        return NULL;
    return &look->process->history[(look->left - 1) % HISTORY];
}

static void cast_vote(struct vote *vote, const struct past_wait *past)
{
    vote->lead += past->origin == vote->leader ? past->ns : -past->ns;
    if (vote->lead < 0)
        *vote = (struct vote){past->origin, -vote->lead};
}

static void find_inherited(const struct ct_blame *blame, const struct ct_wait *wait, uint32_t waiter, uint32_t partner,
                           struct ct_charge *charge)
{
    struct look mine = {&blame->processes[waiter], blame->processes[waiter].wait_count};
    struct look theirs = {&blame->processes[partner], blame->processes[partner].wait_count};
    struct vote vote = {partner, 0};
    int64_t excess = 0;
    for (int64_t steps = LEAST_STEPS + charge->ns / NS_PER_STEP; steps > 0; steps--) {
        const struct past_wait *my = peek(&mine);
        const struct past_wait *their = peek(&theirs);
        /* Where one history has run out, there is nothing to compare the other with. */
        if ((!my && mine.left > 0) || (!their && (theirs.left > 0 || !my || excess <= 0)))
            break;
        if (my && their && my->end == their->end && my->partner == their->partner)
            break; /* one arrival set both free */

        if (my && (!their || my->end > their->end)) {
            if (my->partner == partner)
                break;
            excess -= my->ns;
            mine.left--;
        } else {
            if (their->partner == waiter || their->origin == waiter)
                break;
            if (their->end <= wait->end) {
                excess += their->ns;
                cast_vote(&vote, their);
            }
            theirs.left--;
        }
    }
    charge->origin = vote.leader;
    charge->inherited_ns = vote.leader == partner ? 0 : MIN(MAX(excess, 0), charge->ns);
}

struct ct_charge ct_blame_charge(struct ct_blame *blame, const struct ct_wait *wait)
{
    uint32_t waiter = wait->place.process->index;
    uint32_t partner = wait->partner->process->index;
    struct ct_blamed_process *process = &blame->processes[waiter];
    struct ct_intervals *on_location = CT_ARRAY_AT(process->waiting_by_location, wait->location->index);
    struct ct_charge charge = {.origin = partner};
    charge.call_ns = ct_intervals_add(on_location, wait->begin, wait->end, blame->intervals_limit);
    charge.ns = ct_intervals_add(&process->waiting, wait->begin, wait->end, blame->intervals_limit);
    charge.ns = MIN(charge.ns, charge.call_ns);
    if (charge.ns == 0)
        return charge;

    if (partner != waiter)
        find_inherited(blame, wait, waiter, partner, &charge);
    size_t slot = process->wait_count++ % HISTORY;
    *CT_ARRAY_AT(process->history, slot) = (struct past_wait){
        wait->end, charge.ns, partner, charge.inherited_ns > charge.ns / 2 ? charge.origin : partner};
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
