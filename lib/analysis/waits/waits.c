/* Late senders, late receivers and waiting at collectives, on hosts and on streams alike. */
#include "lib/analysis/waits/waits.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"

/* A probe or a run of polls, in which a thread watched for an operation. */
struct watch {
    uint64_t key; /* the operation's id */
    int64_t begin, end, inside;
    const struct ct_location *location;
    const struct ct_region *function, *range;
    uint64_t site;
};

struct ct_watching_process {
    struct watch *watches;
    struct watch probe; /* waits for the receive that follows it; `location` is NULL if there is none */
    uint64_t last_call;
};

const char *ct_wait_kind_name(enum ct_wait_kind kind)
{
    static const char *const names[] = {"late sender", "late receiver", "collective"};
    return names[kind];
}

static struct watch watch_of(const struct ct_event *event)
{
    return (struct watch){.begin = event->begin,
                          .end = event->end,
                          .inside = event->inside,
                          .location = event->location,
                          .function = event->region,
                          .range = event->range,
                          .site = event->site};
}

/* A long run of polls reaches the journal in pieces. */
static void continue_watch(struct watch *watch, const struct watch *earlier)
{
    if (earlier->location == watch->location && earlier->function == watch->function) {
        watch->begin = earlier->begin;
        watch->inside += earlier->inside;
    }
}

static void keep_watch(struct ct_wait_finder *finder, struct ct_watching_process *process, uint64_t id,
                       struct watch watch)
{
    const struct watch *earlier = hmgetp_null(process->watches, id);
    if (earlier)
        continue_watch(&watch, earlier);
    finder->watch_count += !earlier;
    watch.key = id;
    hmputs(process->watches, watch);
}

static bool take_watch(struct ct_wait_finder *finder, const struct ct_location *location, uint64_t id,
                       struct watch *watch)
{
    if (CT_LIKELY(finder->watch_count == 0))
        return false;
    struct ct_watching_process *process = CT_ARRAY_AT(finder->processes, location->process->index);
    const struct watch *kept = hmgetp_null(process->watches, id);
    if (!kept)
        return false;

    *watch = *kept;
    (void)hmdel(process->watches, id);
    finder->watch_count--;
    return true;
}

static void read_operation(struct ct_wait_finder *finder, struct ct_watching_process *process,
                           const struct ct_event *event, const struct ct_operation *operation)
{
    struct watch unused;
    bool is_receive = operation->op == CT_OP_RECV;
    bool begins = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_POST;
    bool is_paired = is_receive || operation->op == CT_OP_SEND || operation->flags & CT_FLAG_COLLECTIVE;
    if (is_receive && begins && process->probe.location == event->location) {
        keep_watch(finder, process, operation->id, process->probe);
        process->probe.location = NULL;
    }
    if (is_paired && (operation->phase == CT_PHASE_AWAIT || event->region->op == CT_OP_MATCH))
        keep_watch(finder, process, operation->id, watch_of(event));
    else if (operation->phase == CT_PHASE_CANCEL)
        take_watch(finder, event->location, operation->id, &unused);
}

void ct_waits_read(struct ct_wait_finder *finder, const struct ct_event *event)
{
    if (event->kind != CT_EVENT_CALL)
        return;

    struct ct_watching_process *process = CT_ARRAY_AT(finder->processes, event->location->process->index);
    for (uint32_t i = 0; i < event->operation_count; i++)
        read_operation(finder, process, event, &event->operations[i]);

    if (event->region->op == CT_OP_PROBE || event->region->op == CT_OP_MATCH) {
        struct watch probe = watch_of(event);
        if (process->last_call + 1 == event->id)
            continue_watch(&probe, &process->probe);
        bool took_message = event->region->op == CT_OP_MATCH && event->operation_count > 0 &&
                            event->operations[0].phase == CT_PHASE_POST;
        process->probe = took_message ? (struct watch){0} : probe;
        process->last_call = event->id;
    }
}

static bool has_times(const struct ct_endpoint *endpoint)
{
    return endpoint && endpoint->location && !(endpoint->flags & CT_EVENT_UNTIMED);
}

static struct ct_wait describe(const struct ct_endpoint *waiter, const struct ct_endpoint *partner,
                               enum ct_wait_kind kind)
{
    bool on_stream = waiter->location->kind == CT_LOCATION_STREAM;
    return (struct ct_wait){.begin = waiter->wait_begin,
                            .call_begin = waiter->wait_begin,
                            .end = MIN(partner->begin, waiter->end),
                            .location = waiter->location,
                            .partner = partner->location,
                            .kind = kind,
                            .place = {.process = waiter->location->process,
                                      .function = on_stream ? waiter->operation.function : waiter->wait_region,
                                      .range = waiter->range,
                                      .comm = waiter->operation.comm,
                                      .site = on_stream ? waiter->operation.site : waiter->wait_site,
                                      .bytes = waiter->operation.bytes,
                                      .has_size = true}};
}

static void claim_watch(struct ct_wait_finder *finder, struct ct_wait wait, const struct watch *watch, int64_t arrival)
{
    wait.end = MIN(arrival, watch->end);
    if (wait.end <= watch->begin)
        return;

    double busy = (double)watch->inside / (double)(watch->end - watch->begin);
    wait.begin = wait.end - (int64_t)((double)(wait.end - watch->begin) * MIN(busy, 1));
    wait.call_begin = watch->begin;
    wait.location = watch->location;
    wait.place.function = watch->function;
    wait.place.range = watch->range;
    wait.place.site = watch->site;
    wait.place.has_size = false;
    if (wait.end > wait.begin)
        finder->found(finder->context, &wait);
}

/* `partner` is NULL if `waiter` needed none, or if their times say nothing. */
static void claim(struct ct_wait_finder *finder, const struct ct_endpoint *waiter, const struct ct_endpoint *partner,
                  enum ct_wait_kind kind)
{
    struct watch watch;
    bool watched = take_watch(finder, waiter->location, waiter->operation.id, &watch);
    if (!partner || partner->location == waiter->location || !waiter->ended || waiter->flags & CT_EVENT_CUT_SHORT ||
        !has_times(waiter))
        return;

    if (watched)
        claim_watch(finder, describe(waiter, partner, kind), &watch, partner->begin);
    if (MIN(partner->begin, waiter->end) > waiter->wait_begin) {
        struct ct_wait wait = describe(waiter, partner, kind);
        finder->found(finder->context, &wait);
    }
}

void ct_waits_read_message(struct ct_wait_finder *finder, const struct ct_endpoint *send,
                           const struct ct_endpoint *receive)
{
    if (receive)
        claim(finder, receive, has_times(send) ? send : NULL, CT_WAIT_LATE_SENDER);

    /* A send that was over before its receive began went out without waiting for it. */
    if (send) {
        bool blocked = has_times(receive) && !(send->operation.flags & CT_FLAG_BUFFERED) &&
                       (receive->begin <= send->end || send->operation.flags & CT_FLAG_SYNCHRONOUS);
        claim(finder, send, blocked ? receive : NULL, CT_WAIT_LATE_RECEIVER);
    }
}

/* Whether it cannot end before all have begun, so that a last arrival after its end is an error of the clocks. */
static bool needs_everyone(const struct ct_comm *comm, const struct ct_operation *operation)
{
    enum ct_op op = operation->op;
    bool exchanges = op == CT_OP_ALL_REDUCE || op == CT_OP_ALL_GATHER || op == CT_OP_ALL_TO_ALL ||
                     op == CT_OP_REDUCE_SCATTER ||
                     ((op == CT_OP_GATHER || op == CT_OP_REDUCE) && operation->self == operation->peer);
    return !(comm->flags & CT_OBJECT_INTER) && !(operation->flags & CT_FLAG_VARYING) &&
           (op == CT_OP_BARRIER || (exchanges && operation->bytes > 0));
}

/* Elsewhere libraries differ in who blocks for whom, so a member waited only for one that came while it was inside. */
static const struct ct_endpoint *awaited(const struct ct_comm *comm, const struct ct_endpoint *members,
                                         const struct ct_endpoint *member, const struct ct_endpoint *last)
{
    const struct ct_operation *operation = &member->operation;
    if (last->begin <= member->end || needs_everyone(comm, operation))
        return last;
    if (!ct_activity_member(comm, operation->peer) || !has_times(&members[operation->peer]))
        return NULL;

    const struct ct_endpoint *root = &members[operation->peer];
    return root->begin <= member->end ? root : NULL;
}

/* NULL if the times of some member that came say nothing. */
static const struct ct_endpoint *last_arrival(const struct ct_comm *comm, const struct ct_endpoint *members)
{
    const struct ct_endpoint *last = NULL;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (!members[i].location)
            continue;
        if (!has_times(&members[i]))
            return NULL;
        if (!last || members[i].begin > last->begin)
            last = &members[i];
    }
    return last && ct_activity_is_communication(last->operation.op) ? last : NULL;
}

void ct_waits_read_collective(struct ct_wait_finder *finder, const struct ct_comm *comm,
                              const struct ct_endpoint *members)
{
    const struct ct_endpoint *last = last_arrival(comm, members);
    for (uint32_t i = 0; i < comm->size; i++)
        if (members[i].location)
            claim(finder, &members[i], last ? awaited(comm, members, &members[i], last) : NULL, CT_WAIT_COLLECTIVE);
}

void ct_waits_close(struct ct_wait_finder *finder)
{
    for (size_t i = 0; i < arrlenu(finder->processes); i++)
        hmfree(finder->processes[i].watches);
    arrfree(finder->processes);
}
