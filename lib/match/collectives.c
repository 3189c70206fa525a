/* An instance is one collective as all its members call it. Its communicator and sequence number name it. */
#include "lib/match/collectives.h"

#include "lib/match/edges.h"
#include "lib/model/rules.h"

struct instance {
    struct ct_key key;
    struct ct_pending *members; /* a list */
    uint32_t missing;           /* members that can still come, or have come and are not final */
};

static struct ct_key key_of(const struct ct_operation *operation)
{
    return (struct ct_key){ct_word_pair(operation->comm->index, operation->round), operation->sequence};
}

/* After records were lost, equal numbers no longer prove that members were in one collective. They cannot have been if
 * their operations differ, or if one that needs everyone left before the last came. */
static bool is_plausible(const struct instance *instance)
{
    const struct ct_endpoint *last_in = &instance->members->endpoint, *first_out = NULL;
    for (const struct ct_pending *member = instance->members; member != NULL; member = member->next) {
        const struct ct_endpoint *endpoint = &member->endpoint;
        if (endpoint->operation.op != last_in->operation.op)
            return false;
        if (endpoint->begin > last_in->begin)
            last_in = endpoint;
        if (endpoint->ended && ct_rule_need(&endpoint->operation) == CT_NEED_EVERYONE &&
            (first_out == NULL || endpoint->end < first_out->end))
            first_out = endpoint;
    }
    return first_out == NULL || !ct_endpoint_precedes(first_out, last_in);
}

static void deliver_members(struct ct_shard *shard, const struct instance *instance, bool is_doubtful)
{
    static const struct ct_endpoint absent;
    const struct ct_match_handlers *handlers = shard->matcher->handlers;
    const struct ct_comm *comm = instance->members->endpoint.operation.comm;
    struct ct_match_thread *thread = shard->thread;
    arrsetlen(thread->members, comm->size);
    for (uint32_t i = 0; i < comm->size; i++)
        thread->members[i] = &absent;
    const struct ct_pending *first = instance->members;
    for (const struct ct_pending *member = instance->members; member != NULL; member = member->next) {
        thread->members[member->endpoint.operation.self] = &member->endpoint;
        first = member->endpoint.operation.self < first->endpoint.operation.self ? member : first;
    }
    if (is_doubtful)
        ct_shard_process(shard, first)->doubtful++;
    if (handlers->collective != NULL && first->endpoint.operation.op != CT_OP_FINALIZE)
        handlers->collective(thread->part, comm, thread->members);
    if (handlers->edge != NULL)
        ct_edges_of_collective(comm, thread->members, &thread->edges);
}

static void deliver(struct ct_shard *shard, struct instance *instance)
{
    const struct ct_trace *trace = shard->matcher->trace;
    bool is_doubtful = false, is_unplaced = false;
    for (const struct ct_pending *member = instance->members;
         (shard->has_doubt || trace->has_dropped) && member != NULL; member = member->next) {
        is_doubtful |= member->endpoint.operation.is_doubtful;
        is_unplaced |= ct_dropped_hides_place(trace, member->endpoint.location, &member->endpoint.operation);
    }
    bool is_refused = is_doubtful && !is_unplaced && !is_plausible(instance);
    if (!is_refused && !is_unplaced && instance->members != NULL)
        deliver_members(shard, instance, is_doubtful);

    for (struct ct_pending *member = instance->members, *next; member != NULL; member = next) {
        next = member->next;
        if (is_refused)
            ct_shard_process(shard, member)->refused++;
        if (is_refused || is_unplaced)
            ct_shard_orphan(shard, &member->endpoint);
        ct_shard_release(shard, member);
    }
    ct_slabs_give(&shard->instance_slabs, instance);
}

void ct_collectives_add(struct ct_shard *shard, struct ct_pending *pending)
{
    const struct ct_operation *operation = &pending->endpoint.operation;
    void **place = ct_map_place(&shard->instances, key_of(operation));
    struct instance *instance = *place;
    if (instance == NULL) {
        const struct ct_matcher *matcher = shard->matcher;
        uint32_t comm = operation->comm->index;
        instance = *place = ct_slabs_take(&shard->instance_slabs, sizeof *instance);
        *instance = (struct instance){key_of(operation), NULL,
                                      matcher->trace->comm_states[comm].joined_count - matcher->gone_members[comm]};
    }
    pending->is_wildcard = false;
    pending->home = instance;
    pending->next = instance->members;
    instance->members = pending;
}

static bool are_final(const struct instance *instance)
{
    for (const struct ct_pending *member = instance->members; member != NULL; member = member->next)
        if (!member->endpoint.is_final)
            return false;
    return true;
}

void ct_collectives_settle(struct ct_shard *shard, struct ct_pending *pending)
{
    /* A damaged journal may bring one member twice, so the count alone does not prove that all are final. */
    struct instance *instance = pending->home;
    if (--instance->missing > 0 || !are_final(instance))
        return;
    ct_map_take(&shard->instances, instance->key);
    deliver(shard, instance);
}

void ct_collectives_flush(struct ct_shard *shard)
{
    for (size_t i = 0; i < shard->instances.capacity; i++)
        if (shard->instances.entries[i].value != NULL)
            deliver(shard, shard->instances.entries[i].value);
    ct_map_free(&shard->instances);
}
