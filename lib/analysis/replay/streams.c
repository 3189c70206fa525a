/* There are two kinds of evidence.
 *
 * Order. A program makes one stream wait for another just before it launches the work that needs it. So an act needed
 * the last that was launched on each other stream since its own stream's previous launch, unless it began before that
 * had ended, which proves that it did not. This finds the dependencies that had slack.
 *
 * Time. If an act was launched, its stream was idle, and still it began only after one on another stream had ended, it
 * needed that one. */
#include "lib/analysis/replay/streams.h"

#include <sys/param.h>

#include "lib/analysis/replay/search.h"

#define LOOK_BACK 32 /* acts */

/* The GPU's times and the host's may disagree by this much. */
#define TOLERANCE_NS 30000

/* A wait of this length has a cause, even if no act ended in it. */
#define BLOCKED_NS 100000

struct entry {
    int64_t time;
    uint32_t act;
};

struct streams {
    const struct ct_act *acts;
    struct entry *by_launch, *by_end;
    struct ct_handover *found;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->time != b->time ? ct_array_order(a->time, b->time) : ct_array_order(a->act, b->act);
}

static size_t count_until(const struct entry *entries, int64_t time)
{
    return CT_SEARCH_BELOW(entries, time, time + 1);
}

static void add(struct streams *streams, uint32_t waiter, uint32_t awaited, int64_t time)
{
    arrput(streams->found, ((struct ct_handover){waiter, awaited, MIN(time, streams->acts[awaited].end)}));
}

static void add_by_order(struct streams *streams, uint32_t waiter, size_t launches, int64_t time)
{
    uint16_t seen[LOOK_BACK];
    size_t seen_count = 0;
    for (size_t i = launches; i-- > 0 && launches - i <= LOOK_BACK;) {
        const struct ct_act *other = &streams->acts[streams->by_launch[i].act];
        if (other->lane == streams->acts[waiter].lane)
            return;
        size_t at = 0;
        while (at < seen_count && seen[at] != other->lane)
            at++;
        if (at < seen_count)
            continue;
        seen[seen_count++] = other->lane;
        if (other->end <= time)
            add(streams, waiter, streams->by_launch[i].act, time);
    }
}

/* Finds the last act that ended in a wait. Failing that, an event may have been recorded in the middle of some work. */
static void add_by_time(struct streams *streams, uint32_t waiter, struct ct_window wait, int64_t launched,
                        bool may_be_inside)
{
    size_t ended = count_until(streams->by_end, wait.end);
    for (size_t i = ended; i-- > 0 && ended - i <= LOOK_BACK && streams->by_end[i].time > wait.begin;) {
        const struct ct_act *other = &streams->acts[streams->by_end[i].act];
        if (other->lane != streams->acts[waiter].lane && other->launched <= launched) {
            add(streams, waiter, streams->by_end[i].act, wait.end);
            wait.begin = other->end;
            break;
        }
    }
    if (!may_be_inside || wait.end - wait.begin < BLOCKED_NS)
        return;
    for (size_t i = ended; i < arrlenu(streams->by_end) && i - ended < LOOK_BACK; i++) {
        const struct ct_act *other = &streams->acts[streams->by_end[i].act];
        if (other->kind == CT_ACT_WORK && other->lane != streams->acts[waiter].lane && other->begin < wait.end &&
            other->launched <= launched) {
            add(streams, waiter, streams->by_end[i].act, wait.end);
            return;
        }
    }
}

static void infer_for_stream(struct streams *streams, size_t place)
{
    uint32_t index = streams->by_launch[place].act;
    const struct ct_act *act = &streams->acts[index];
    int64_t free_since = index > 0 && act[-1].lane == act->lane ? act[-1].end : INT64_MIN;
    if (act->launch_is_known)
        free_since = MAX(free_since, act->launched);
    add_by_order(streams, index, place, act->begin);
    /* By the times of NCCL's plugin, a kernel may begin a moment before the one that held it has ended. */
    int64_t until = act->begin + (free_since < act->begin - BLOCKED_NS ? TOLERANCE_NS : 0);
    if (free_since != INT64_MIN)
        add_by_time(streams, index, (struct ct_window){free_since, until}, act->launched, act->kind == CT_ACT_TRANSFER);
}

static void infer_for_call(struct streams *streams, uint32_t index)
{
    const struct ct_act *call = &streams->acts[index];
    if (call->kind == CT_ACT_SYNC)
        add_by_order(streams, index, count_until(streams->by_launch, call->begin), call->end + TOLERANCE_NS);
    if (call->kind == CT_ACT_SYNC || call->kind == CT_ACT_MAY_SYNC)
        add_by_time(streams, index, (struct ct_window){call->begin, call->end}, call->end, true);
}

static struct streams list_streams(const struct ct_act *acts)
{
    struct streams streams = {.acts = acts};
    for (uint32_t i = 0; i < arrlenu(acts); i++) {
        if (acts[i].lane != CT_HOST_LANE) {
            arrput(streams.by_launch, ((struct entry){acts[i].launched, i}));
            arrput(streams.by_end, ((struct entry){acts[i].end, i}));
        }
    }
    ct_array_sort(streams.by_launch, sizeof(struct entry), compare_entries);
    ct_array_sort(streams.by_end, sizeof(struct entry), compare_entries);
    return streams;
}

struct ct_act *ct_streams_infer_waits(struct ct_act *acts)
{
    struct streams streams = list_streams(acts);
    struct ct_act *waits = NULL;
    int64_t dry_at = INT64_MIN;
    for (size_t i = 0, launches = 0; i < arrlenu(acts) && acts[i].lane == CT_HOST_LANE; i++) {
        int64_t since = acts[i].begin - acts[i].work_ns;
        for (; launches < arrlenu(streams.by_launch) && streams.by_launch[launches].time <= since; launches++)
            dry_at = MAX(dry_at, acts[streams.by_launch[launches].act].end);
        if (dry_at < since + BLOCKED_NS || dry_at > acts[i].begin + TOLERANCE_NS)
            continue;
        int64_t until = MIN(dry_at, acts[i].begin);
        arrput(waits, ((struct ct_act){since, until, .kind = CT_ACT_SYNC, .is_long = acts[i].is_long}));
        acts[i].work_ns = acts[i].begin - until;
    }
    arrfree(streams.by_launch);
    arrfree(streams.by_end);
    return waits;
}

struct ct_handover *ct_streams_infer(const struct ct_act *acts)
{
    struct streams streams = list_streams(acts);
    for (size_t i = 0; i < arrlenu(streams.by_launch); i++)
        infer_for_stream(&streams, i);
    for (uint32_t i = 0; i < arrlenu(acts) && acts[i].lane == CT_HOST_LANE; i++)
        infer_for_call(&streams, i);
    arrfree(streams.by_launch);
    arrfree(streams.by_end);
    return streams.found;
}
