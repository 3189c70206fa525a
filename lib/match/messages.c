/* A channel is the messages from one member of a communicator to another with one tag. Within it, the nth send that was
 * posted pairs with the nth receive.
 *
 * A receive with a wildcard belongs to no channel until it ends and its status names one. Say rank 0 posts A from any
 * rank, then B from rank 1, and B ends first. B cannot pair yet: if A turns out to be from rank 1 too, A took the first
 * message and B the second. So B's channel is blocked until A has ended and taken its place. */
#include "lib/match/messages.h"

#include "lib/base/delta.h"
#include "lib/match/edges.h"

#define WINDOW 32 /* how far the calls of different threads may be out of order */

/* Most channels are soon used again, so up to this many stay when they are empty. */
#define KEPT_CHANNELS 2048

/* In an all-to-all among 1,000 ranks, half a million endpoints wait at once for partners that have not been read yet.
 * So once a shard has this many channels, one that only holds an endpoint for later is frozen: all that stays of it are
 * the words in which that endpoint differs from a model. */
#define THAWED_CHANNELS 8192

enum direction {
    SENDS,
    RECEIVES
};

struct queue {
    struct ct_pending *first, *last;
};

/* It lasts at least while it has an endpoint, or is on a wildcard's list. Open wildcards have channels of their own. */
struct ct_channel {
    struct ct_channel *next_blocked;
    struct ct_key key;
    struct queue queues[2];
    /* Or NULL. If the sender dropped 10 old sends and the receiver 7 receives, it is 3: the next 3 receives have lost
     * their sends. */
    int64_t *surplus;
    bool is_blocked;
};

CT_INLINE enum direction direction_of(const struct ct_pending *pending)
{
    return pending->endpoint.operation.op == CT_OP_RECV ? RECEIVES : SENDS;
}

/* Ids rise in the order in which a process posts its operations. */
CT_INLINE bool was_posted_before(const struct ct_pending *first, const struct ct_pending *second)
{
    return first->endpoint.operation.id < second->endpoint.operation.id;
}

CT_INLINE struct ct_key key_of(const struct ct_shard *shard, const struct ct_operation *operation, int32_t peer,
                               int32_t tag)
{
    bool sends = operation->op == CT_OP_SEND;
    uint32_t first_member = shard->matcher->trace->comm_states[operation->comm->index].first_member;
    uint32_t to = first_member + (uint32_t)(sends ? peer : operation->self);
    struct ct_key key = {ct_word_pair((uint32_t)(sends ? operation->self : peer), to), (uint32_t)tag};
    if (operation->flags & CT_FLAG_ON_STREAM)
        key.low = operation->sequence | 1ULL << 63;
    else if (operation->flags & CT_FLAG_PARTITIONED)
        key.low |= (operation->sequence & INT32_MAX) << 32;
    return key;
}

static int64_t *find_surplus(struct ct_shard *shard, struct ct_key key, const struct ct_pending *pending)
{
    const struct ct_trace *trace = shard->matcher->trace;
    const struct ct_operation *operation = &pending->endpoint.operation;
    int64_t *surplus = ct_map_get(&shard->surpluses, key);
    if (surplus != NULL || pending->is_wildcard || operation->sequence != 0)
        return surplus;
    int64_t own = (int64_t)ct_dropped_count(&trace->recordings[pending->endpoint.id.process], operation);
    int64_t other = (int64_t)ct_dropped_count_of_peer(trace, operation);
    if (own != other) {
        surplus = ct_map_obtain(&shard->surpluses, key, sizeof *surplus);
        *surplus = operation->op == CT_OP_SEND ? own - other : other - own;
    }
    return surplus;
}

/* In the map of channels, a frozen endpoint stands for its channel. Its pointer is odd, and its second bit is the
 * direction. */
CT_INLINE bool is_frozen(const void *channel)
{
    return (uintptr_t)channel & 1;
}

_Static_assert(sizeof(struct ct_pending) < CT_DELTA_MOST_WORDS * sizeof(uint64_t), "it can be frozen");

static void freeze(struct ct_shard *shard, struct ct_channel *channel, struct ct_pending *only)
{
    enum direction direction = direction_of(only);
    only->home = NULL;
    if (shard->models[direction].cohort == NULL)
        shard->models[direction] = *only;
    uint64_t packed[CT_DELTA_MOST_WORDS];
    size_t size = ct_delta_pack(only, &shard->models[direction], sizeof *only, packed) * sizeof *packed;
    char *frozen = memcpy(ct_memory_allocate_raw(size), packed, size);
    ct_map_find(&shard->channels, channel->key)->value = frozen + (direction << 1 | 1);
    ct_slabs_give(&shard->pending_slabs, only);
    ct_slabs_give(&shard->channel_slabs, channel);
}

static struct ct_channel *thaw(struct ct_shard *shard, struct ct_key key, char *frozen)
{
    enum direction direction = (uintptr_t)frozen >> 1 & 1;
    struct ct_pending *only = ct_slabs_take(&shard->pending_slabs, sizeof *only);
    void *packed = frozen - (direction << 1 | 1);
    *only = shard->models[direction];
    ct_delta_apply(packed, only);
    free(packed);
    struct ct_channel *channel = only->home = ct_slabs_take(&shard->channel_slabs, sizeof *channel);
    *channel = (struct ct_channel){.key = key};
    channel->queues[direction] = (struct queue){only, only};
    return channel;
}

CT_INLINE void put_in_line(struct ct_channel *channel, struct ct_pending *pending)
{
    struct queue *queue = &channel->queues[direction_of(pending)];
    struct ct_pending *before = queue->last;
    while (before != NULL && was_posted_before(pending, before))
        before = before->previous;
    pending->home = channel;
    pending->previous = before;
    pending->next = before != NULL ? before->next : queue->first;
    *(before != NULL ? &before->next : &queue->first) = pending;
    *(pending->next != NULL ? &pending->next->previous : &queue->last) = pending;
}

CT_INLINE void enqueue(struct ct_shard *shard, struct ct_pending *pending)
{
    const struct ct_operation *operation = &pending->endpoint.operation;
    pending->is_wildcard = direction_of(pending) == RECEIVES && !(operation->flags & CT_FLAG_ON_STREAM) &&
                           (operation->peer == CT_PEER_ANY || operation->tag == CT_TAG_ANY);
    if (CT_UNLIKELY(pending->is_wildcard))
        ct_shard_process(shard, pending)->wildcards++;

    struct ct_key key = key_of(shard, operation, operation->peer, operation->tag);
    void **place = ct_map_place(&shard->channels, key);
    struct ct_channel *channel = *place;
    if (channel == NULL) {
        channel = *place = ct_slabs_take(&shard->channel_slabs, sizeof *channel);
        *channel = (struct ct_channel){.key = key};
        channel->surplus = shard->matcher->trace->has_dropped ? find_surplus(shard, key, pending) : NULL;
    } else if (CT_UNLIKELY(is_frozen(channel))) {
        channel = *place = thaw(shard, key, *place);
    }
    put_in_line(channel, pending);
}

CT_INLINE void dequeue(struct ct_shard *shard, struct ct_pending *pending)
{
    struct queue *queue = &((struct ct_channel *)pending->home)->queues[direction_of(pending)];
    *(pending->previous != NULL ? &pending->previous->next : &queue->first) = pending->next;
    *(pending->next != NULL ? &pending->next->previous : &queue->last) = pending->previous;
    if (CT_UNLIKELY(pending->is_wildcard))
        ct_shard_process(shard, pending)->wildcards--;
}

static void deliver_alone(const struct ct_shard *shard, const struct ct_endpoint *endpoint)
{
    bool sends = endpoint->operation.op == CT_OP_SEND;
    if (shard->matcher->handlers->message != NULL)
        shard->matcher->handlers->message(shard->thread->part, sends ? endpoint : NULL, sends ? NULL : endpoint);
}

static void leave_unpaired(struct ct_shard *shard, struct ct_pending *pending)
{
    deliver_alone(shard, &pending->endpoint);
    dequeue(shard, pending);
    ct_shard_release(shard, pending);
}

static void leave_orphaned(struct ct_shard *shard, struct ct_pending *pending)
{
    ct_shard_orphan(shard, &pending->endpoint);
    dequeue(shard, pending);
    ct_shard_release(shard, pending);
}

CT_INLINE bool is_unplaced(const struct ct_shard *shard, const struct ct_pending *pending)
{
    return CT_UNLIKELY(shard->matcher->trace->has_dropped) &&
           ct_dropped_hides_place(shard->matcher->trace, pending->endpoint.location, &pending->endpoint.operation);
}

CT_INLINE bool is_doubtful(const struct ct_pending *send, const struct ct_pending *receive)
{
    return send->endpoint.operation.is_doubtful || receive->endpoint.operation.is_doubtful;
}

CT_INLINE void deliver_pair(const struct ct_shard *shard, const struct ct_endpoint *send,
                            const struct ct_endpoint *receive)
{
    const struct ct_match_handlers *handlers = shard->matcher->handlers;
    if (handlers->message != NULL)
        handlers->message(shard->thread->part, send, receive);
    if (handlers->edge != NULL)
        ct_edges_of_message(send, receive, &shard->thread->edges);
}

CT_INLINE void pair(struct ct_shard *shard, struct ct_pending *send, struct ct_pending *receive)
{
    if (CT_UNLIKELY(is_doubtful(send, receive)))
        ct_shard_process(shard, receive)->doubtful++;
    deliver_pair(shard, &send->endpoint, &receive->endpoint);
    dequeue(shard, send);
    dequeue(shard, receive);
    ct_shard_release(shard, send);
    ct_shard_release(shard, receive);
}

/* An open wildcard that was posted before `receive`, and could have taken a message of its channel. */
static struct ct_pending *find_blocker(const struct ct_shard *shard, const struct ct_pending *receive)
{
    const struct ct_operation *operation = &receive->endpoint.operation;
    if (operation->flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED))
        return NULL;
    for (unsigned open = 1; open < 4; open++) {
        struct ct_key key =
            key_of(shard, operation, open & 1 ? CT_PEER_ANY : operation->peer, open & 2 ? CT_TAG_ANY : operation->tag);
        const struct ct_channel *channel = ct_map_get(&shard->channels, key);
        struct ct_pending *wildcard = channel != NULL ? channel->queues[RECEIVES].first : NULL;
        if (wildcard != NULL && was_posted_before(wildcard, receive))
            return wildcard;
    }
    return NULL;
}

/* Whether the receive has to wait for a wildcard, which then gets the channel on its list. */
CT_INLINE bool block(const struct ct_shard *shard, struct ct_channel *channel, const struct ct_pending *receive)
{
    struct ct_pending *blocker = ct_shard_process(shard, receive)->wildcards > 0 ? find_blocker(shard, receive) : NULL;
    if (blocker != NULL) {
        channel->is_blocked = true;
        channel->next_blocked = blocker->blocked;
        blocker->blocked = channel;
    }
    return blocker != NULL;
}

CT_INLINE bool fits(const struct ct_endpoint *from, const struct ct_endpoint *to)
{
    return !to->ended || (from->operation.bytes == to->operation.bytes && !ct_endpoint_precedes(to, from));
}

/* A send that was over before the end of a gap in its receiver's records was probably received in the gap. */
static bool fell_into_gap(const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    return send->ended && receive->gap_end > 0 && receive->gap_end <= receive->begin &&
           ct_time_precedes(send->location, send->end, receive->location, receive->gap_end);
}

/* Threads race for the library, so the first two in line need not belong together. The receive takes the first send
 * that fits it. If none of the next ones does, it becomes doubtful. Returns false to wait for more sends. */
static bool pair_among_threads(struct ct_shard *shard, struct ct_channel *channel, struct ct_pending *receive)
{
    int count = 0;
    for (struct ct_pending *send = channel->queues[SENDS].first; count < WINDOW; send = send->next, count++) {
        if (send == NULL && shard->is_flushing)
            break;
        if (send == NULL || !send->endpoint.is_final)
            return false;
        if (fits(&send->endpoint, &receive->endpoint)) {
            pair(shard, send, receive);
            return true;
        }
    }
    receive->endpoint.operation.is_doubtful = true;
    return true;
}

/* The first kept endpoints belong to the partners that the other process dropped. Returns false if they have to wait.
 */
static bool use_up_surplus(struct ct_shard *shard, struct ct_channel *channel)
{
    while (*channel->surplus != 0) {
        bool of_sends = *channel->surplus > 0;
        struct ct_pending *first = channel->queues[of_sends ? RECEIVES : SENDS].first;
        if (first == NULL)
            break;
        if (!first->endpoint.is_final || (of_sends && block(shard, channel, first)))
            return false;
        leave_orphaned(shard, first);
        *channel->surplus += of_sends ? -1 : 1;
    }
    return true;
}

/* Deals with the first send and the first receive. Returns false if they have to wait. */
CT_INLINE bool pair_first(struct ct_shard *shard, struct ct_channel *channel, struct ct_pending *send,
                          struct ct_pending *receive)
{
    if (!send->endpoint.is_final || !receive->endpoint.is_final)
        return false;
    if (is_unplaced(shard, send) || is_unplaced(shard, receive)) {
        leave_orphaned(shard, send);
        leave_orphaned(shard, receive);
    } else if (CT_UNLIKELY(is_doubtful(send, receive)) &&
               (!fits(&send->endpoint, &receive->endpoint) || fell_into_gap(&send->endpoint, &receive->endpoint))) {
        struct ct_pending *odd = ct_endpoint_precedes(&receive->endpoint, &send->endpoint) ? receive : send;
        ct_shard_process(shard, odd)->refused++;
        leave_unpaired(shard, odd);
    } else if (fits(&send->endpoint, &receive->endpoint) ||
               (send->endpoint.operation.flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED)) ||
               !(ct_shard_process(shard, send)->has_threads || ct_shard_process(shard, receive)->has_threads)) {
        pair(shard, send, receive);
    } else {
        return pair_among_threads(shard, channel, receive);
    }
    return true;
}

CT_INLINE bool can_get_partner(const struct ct_shard *shard, const struct ct_operation *operation)
{
    const struct ct_matcher *matcher = shard->matcher;
    if (CT_LIKELY(!matcher->has_absent) || shard->is_flushing)
        return !shard->is_flushing;
    return matcher->trace->comm_states[operation->comm->index].joined[operation->peer] &&
           !matcher->processes[operation->comm->members[operation->peer].process->index].is_gone;
}

/* Delivers what the channel allows, and may then remove or freeze it. */
static void drain(struct ct_shard *shard, struct ct_channel *channel)
{
    while (!channel->is_blocked && (CT_LIKELY(channel->surplus == NULL) || use_up_surplus(shard, channel))) {
        struct ct_pending *send = channel->queues[SENDS].first, *receive = channel->queues[RECEIVES].first;
        if (send == NULL && receive == NULL) {
            if (shard->channels.count > KEPT_CHANNELS && !shard->is_flushing) {
                ct_map_take(&shard->channels, channel->key);
                ct_slabs_give(&shard->channel_slabs, channel);
            }
            return;
        }
        if (receive != NULL && (receive->is_wildcard || block(shard, channel, receive)))
            return;
        struct ct_pending *first = send != NULL ? send : receive;
        if (send != NULL && receive != NULL) {
            if (!pair_first(shard, channel, send, receive))
                return;
        } else if (first->endpoint.is_final && !can_get_partner(shard, &first->endpoint.operation)) {
            leave_unpaired(shard, first);
        } else {
            if (CT_UNLIKELY(shard->channels.count > THAWED_CHANNELS) && first->endpoint.is_final &&
                first->next == NULL && channel->surplus == NULL)
                freeze(shard, channel, first);
            return;
        }
    }
}

/* A wildcard that was freed, or never ended, may have taken any message of the channels that waited for it. */
static void give_up_wildcard(struct ct_shard *shard, const struct ct_pending *wildcard)
{
    deliver_alone(shard, &wildcard->endpoint);
    ct_shard_process(shard, wildcard)->took_unknown |= wildcard->endpoint.operation.phase == CT_PHASE_RELEASE;
    for (const struct ct_channel *channel = wildcard->blocked; channel != NULL; channel = channel->next_blocked)
        for (struct ct_pending *later = channel->queues[RECEIVES].first; later != NULL; later = later->next)
            later->endpoint.operation.is_doubtful = true;
}

/* Takes an endpoint out of its channel, to drop it or to put it where it turned out to belong. */
static void withdraw(struct ct_shard *shard, struct ct_pending *pending)
{
    const struct ct_operation *operation = &pending->endpoint.operation;
    struct ct_channel *old = pending->home, *blocked = pending->blocked;
    bool happened = operation->phase != CT_PHASE_CANCEL;
    dequeue(shard, pending);
    if (happened && operation->peer >= 0 && operation->tag != CT_TAG_ANY) {
        enqueue(shard, pending);
        drain(shard, pending->home);
    } else {
        if (happened)
            give_up_wildcard(shard, pending);
        ct_shard_release(shard, pending);
    }
    drain(shard, old);
    while (blocked != NULL) {
        struct ct_channel *channel = blocked;
        blocked = channel->next_blocked;
        channel->is_blocked = false;
        drain(shard, channel);
    }
}

CT_INLINE bool can_pair(const struct ct_operation *operation)
{
    bool has_peer = operation->peer >= 0 || (operation->peer == CT_PEER_ANY && operation->op == CT_OP_RECV);
    if (operation->flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED))
        has_peer = operation->peer >= 0 && operation->sequence != 0;
    return operation->comm != NULL && has_peer &&
           (operation->op == CT_OP_RECV || operation->tag != CT_TAG_ANY || (operation->flags & CT_FLAG_ON_STREAM));
}

/* A message that has ended, between known members with a known tag, of which nothing is in doubt. */
CT_INLINE bool is_plain(const struct ct_endpoint *endpoint)
{
    const struct ct_operation *operation = &endpoint->operation;
    return CT_LIKELY(endpoint->ended && !endpoint->is_update && ct_is_message(operation) && operation->comm != NULL &&
                     operation->peer >= 0 && operation->tag != CT_TAG_ANY && !operation->is_doubtful &&
                     !(operation->flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED)));
}

/* A shortcut with the outcome of add, settle and drain. If its channel is in good order, a plain endpoint either joins
 * the line or pairs at once, and then it is never copied. */
CT_INLINE bool take_plain(struct ct_shard *shard, const struct ct_endpoint *endpoint)
{
    const struct ct_operation *operation = &endpoint->operation;
    struct ct_channel *channel =
        ct_map_get(&shard->channels, key_of(shard, operation, operation->peer, operation->tag));
    if (CT_UNLIKELY(channel == NULL || is_frozen(channel) || channel->is_blocked))
        return false;
    bool sends = operation->op == CT_OP_SEND;
    struct ct_pending *partner = channel->queues[sends ? RECEIVES : SENDS].first;
    const struct ct_match_process *receiver =
        &shard->matcher->processes[sends && partner != NULL ? partner->endpoint.id.process : endpoint->id.process];
    if ((!sends || partner != NULL) && CT_UNLIKELY(receiver->wildcards > 0 || receiver->took_unknown))
        return false;
    if (partner == NULL) {
        struct ct_pending *pending = ct_shard_keep(shard, endpoint);
        pending->blocked = NULL;
        pending->is_wildcard = false;
        put_in_line(channel, pending);
        return true;
    }

    const struct ct_endpoint *send = sends ? endpoint : &partner->endpoint,
                             *receive = sends ? &partner->endpoint : endpoint;
    if (CT_UNLIKELY(channel->queues[sends ? SENDS : RECEIVES].first != NULL || !partner->endpoint.is_final ||
                    partner->endpoint.operation.is_doubtful || !fits(send, receive)))
        return false;
    deliver_pair(shard, send, receive);
    if (CT_UNLIKELY(endpoint->watch != NULL))
        free(endpoint->watch);
    dequeue(shard, partner);
    ct_shard_release(shard, partner);
    if (shard->channels.count > KEPT_CHANNELS)
        drain(shard, channel);
    return true;
}

size_t ct_messages_take_plain(struct ct_shard *shard, const struct ct_endpoint *endpoints, size_t count)
{
    const struct ct_matcher *matcher = shard->matcher;
    if (CT_UNLIKELY(matcher->gave_up || matcher->has_absent || matcher->trace->has_dropped))
        return 0;
    size_t taken = 0;
    for (; taken < count && is_plain(&endpoints[taken]) && take_plain(shard, &endpoints[taken]); taken++)
        ct_endpoint_prefetch(&endpoints[taken], false);
    return taken;
}

void ct_messages_add(struct ct_shard *shard, struct ct_pending *pending)
{
    pending->home = pending->blocked = NULL;
    pending->is_wildcard = false;
    if (direction_of(pending) == RECEIVES && CT_UNLIKELY(ct_shard_process(shard, pending)->took_unknown))
        pending->endpoint.operation.is_doubtful = shard->has_doubt = true;
    if (CT_LIKELY(can_pair(&pending->endpoint.operation)))
        enqueue(shard, pending);
}

void ct_messages_settle(struct ct_shard *shard, struct ct_pending *pending)
{
    bool is_cancelled = pending->endpoint.operation.phase == CT_PHASE_CANCEL;
    if (CT_UNLIKELY(pending->home == NULL)) {
        if (!is_cancelled)
            deliver_alone(shard, &pending->endpoint);
        ct_shard_release(shard, pending);
    } else if (CT_UNLIKELY(pending->is_wildcard || is_cancelled)) {
        withdraw(shard, pending);
    } else {
        drain(shard, pending->home);
    }
}

void ct_messages_flush(struct ct_shard *shard)
{
    for (size_t i = 0; i < shard->channels.capacity; i++) {
        struct ct_channel *channel = shard->channels.entries[i].value;
        if (channel == NULL)
            continue;
        if (is_frozen(channel))
            channel = thaw(shard, shard->channels.entries[i].key, shard->channels.entries[i].value);
        drain(shard, channel);
        ct_slabs_give(&shard->channel_slabs, channel);
    }
    ct_map_free(&shard->channels);
}
