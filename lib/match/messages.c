/* Pairs sends with receives. Between two members and with one tag, both endpoints pair in the order in which they were
 * posted. A receive with a wildcard joins that order once it has ended, so later ones have to wait for it. */
#include <stb/stb_ds.h>

#include "lib/match/matcher.h"

#define WINDOW 32 /* how far the calls of different threads may be out of order */

enum direction {
    SENDS,
    RECEIVES
};

struct pending {
    struct pending *next, *previous;
    struct channel *channel;
    struct channel *blocked; /* a list of those that wait for this wildcard */
    struct ct_match_process *process;
    uint64_t order;
    bool is_final, is_wildcard;
    struct ct_endpoint endpoint;
};

struct queue {
    struct pending *first, *last;
};

/* It lasts at least while it has an endpoint, or is on a wildcard's list. Open wildcards have channels of their own. */
struct channel {
    struct channel *next_blocked;
    struct ct_key key;
    struct queue queues[2];
    struct ct_match_process *ends[2]; /* the sender and the receiver; NULL for one that can never come */
    int64_t *surplus; /* or NULL. Dropped sends less dropped receives, less the kept endpoints that they have used up */
    bool is_blocked;
};

CT_INLINE struct queue *queue_of(const struct pending *pending)
{
    return &pending->channel->queues[pending->endpoint.operation.op == CT_OP_RECV];
}

CT_INLINE struct ct_key key_of(const struct ct_matcher *matcher, const struct ct_operation *operation, int32_t peer,
                               int32_t tag)
{
    bool sends = operation->op == CT_OP_SEND;
    uint32_t first_member = matcher->trace->comm_states[operation->comm->index].first_member;
    uint32_t to = first_member + (uint32_t)(sends ? peer : operation->self);
    struct ct_key key = {ct_word_pair((uint32_t)(sends ? operation->self : peer), to), (uint32_t)tag};
    if (operation->flags & CT_FLAG_ON_STREAM)
        key.low = operation->sequence | 1ULL << 63;
    else if (operation->flags & CT_FLAG_PARTITIONED)
        key.low |= (operation->sequence & INT32_MAX) << 32;
    return key;
}

CT_INLINE struct ct_match_process *peer_of(const struct ct_matcher *matcher, const struct ct_operation *operation)
{
    if (operation->peer < 0 || !matcher->trace->comm_states[operation->comm->index].joined[operation->peer])
        return NULL;
    return &matcher->processes[operation->comm->members[operation->peer].process->index];
}

static int64_t *find_surplus(struct ct_matcher *matcher, struct ct_key key, const struct pending *pending)
{
    const struct ct_operation *operation = &pending->endpoint.operation;
    int64_t *surplus = ct_map_get(&matcher->surpluses, key);
    if (surplus != NULL || pending->is_wildcard || operation->sequence != 0)
        return surplus;
    int64_t own =
        (int64_t)ct_dropped_count(&matcher->trace->recordings[pending->process - matcher->processes], operation);
    int64_t other = (int64_t)ct_dropped_count_of_peer(matcher->trace, operation);
    if (own != other) {
        surplus = ct_map_obtain(&matcher->surpluses, key, sizeof(*surplus));
        *surplus = operation->op == CT_OP_SEND ? own - other : other - own;
    }
    return surplus;
}

CT_INLINE void enqueue(struct ct_matcher *matcher, struct pending *pending)
{
    const struct ct_operation *operation = &pending->endpoint.operation;
    enum direction direction = operation->op == CT_OP_SEND ? SENDS : RECEIVES;
    pending->is_wildcard = direction == RECEIVES && !(operation->flags & CT_FLAG_ON_STREAM) &&
                           (operation->peer == CT_PEER_ANY || operation->tag == CT_TAG_ANY);
    pending->process->wildcards += pending->is_wildcard;

    struct ct_key key = key_of(matcher, operation, operation->peer, operation->tag);
    void **place = ct_map_place(&matcher->channels, key);
    struct channel *channel = *place;
    if (channel == NULL) {
        channel = *place = ct_slabs_take(&matcher->channel_pool, sizeof(*channel));
        *channel = (struct channel){.key = key};
        channel->surplus = matcher->trace->has_dropped ? find_surplus(matcher, key, pending) : NULL;
        channel->ends[direction] = pending->process;
        channel->ends[!direction] = peer_of(matcher, operation);
    }
    struct queue *queue = &channel->queues[direction];
    struct pending *before = queue->last;
    while (before != NULL && before->order > pending->order)
        before = before->previous;
    pending->channel = channel;
    pending->previous = before;
    pending->next = before != NULL ? before->next : queue->first;
    *(before != NULL ? &before->next : &queue->first) = pending;
    *(pending->next != NULL ? &pending->next->previous : &queue->last) = pending;
}

CT_INLINE void dequeue(struct pending *pending)
{
    struct queue *queue = queue_of(pending);
    *(pending->previous != NULL ? &pending->previous->next : &queue->first) = pending->next;
    *(pending->next != NULL ? &pending->next->previous : &queue->last) = pending->previous;
    pending->process->wildcards -= pending->is_wildcard;
}

CT_INLINE void release(struct ct_matcher *matcher, struct pending *pending)
{
    matcher->waiting--;
    pending->process->waiting--;
    ct_slabs_give(&matcher->endpoint_pool, pending);
}

static void deliver_alone(const struct ct_matcher *matcher, const struct ct_endpoint *endpoint)
{
    bool sends = endpoint->operation.op == CT_OP_SEND;
    matcher->handlers.message(matcher->handlers.context, sends ? endpoint : NULL, sends ? NULL : endpoint);
}

static void leave_unpaired(struct ct_matcher *matcher, struct pending *pending)
{
    deliver_alone(matcher, &pending->endpoint);
    dequeue(pending);
    release(matcher, pending);
}

static void leave_orphaned(struct ct_matcher *matcher, struct pending *pending)
{
    ct_matcher_orphan(matcher, &pending->endpoint);
    dequeue(pending);
    release(matcher, pending);
}

CT_INLINE bool is_unplaced(const struct ct_matcher *matcher, const struct pending *pending)
{
    return CT_UNLIKELY(matcher->trace->has_dropped) &&
           ct_dropped_hides_place(matcher->trace, pending->endpoint.location, &pending->endpoint.operation);
}

CT_INLINE bool is_doubtful(const struct pending *send, const struct pending *receive)
{
    return send->endpoint.operation.is_doubtful || receive->endpoint.operation.is_doubtful;
}

CT_INLINE void pair(struct ct_matcher *matcher, struct pending *send, struct pending *receive)
{
    receive->process->doubtful += is_doubtful(send, receive);
    matcher->handlers.message(matcher->handlers.context, &send->endpoint, &receive->endpoint);
    dequeue(send);
    dequeue(receive);
    release(matcher, send);
    release(matcher, receive);
}

/* The oldest open wildcard that was posted before `receive`, and could have taken a message of its channel. */
static struct pending *find_blocker(const struct ct_matcher *matcher, const struct pending *receive)
{
    const struct ct_operation *operation = &receive->endpoint.operation;
    if (operation->flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED))
        return NULL;
    for (unsigned open = 1; open < 4; open++) {
        struct ct_key key = key_of(matcher, operation, open & 1 ? CT_PEER_ANY : operation->peer,
                                   open & 2 ? CT_TAG_ANY : operation->tag);
        const struct channel *channel = ct_map_get(&matcher->channels, key);
        struct pending *wildcard = channel != NULL ? channel->queues[RECEIVES].first : NULL;
        if (wildcard != NULL && wildcard->order < receive->order)
            return wildcard;
    }
    return NULL;
}

CT_INLINE bool fits(const struct pending *send, const struct pending *receive)
{
    const struct ct_endpoint *from = &send->endpoint, *to = &receive->endpoint;
    return !to->ended || (from->operation.bytes == to->operation.bytes && !ct_endpoint_precedes(to, from));
}

/* A send that was over before the end of a gap in its receiver's records was probably received in the gap. */
static bool fell_into_gap(const struct pending *send, const struct pending *receive)
{
    int64_t gap_end = receive->process->gap_end;
    return send->endpoint.ended && gap_end > 0 && gap_end <= receive->endpoint.begin &&
           ct_time_precedes(send->endpoint.location, send->endpoint.end, receive->endpoint.location, gap_end);
}

/* Threads race for the library, so the first two in line need not belong together. Returns false to wait for more. */
static bool pair_among_threads(struct ct_matcher *matcher, struct channel *channel)
{
    int sends = 0, receives = 0;
    for (struct pending *receive = channel->queues[RECEIVES].first; receive != NULL && receives < WINDOW;
         receive = receive->next) {
        receives++;
        sends = 0;
        for (struct pending *send = channel->queues[SENDS].first; send != NULL && sends < WINDOW; send = send->next) {
            sends++;
            if (send->is_final && receive->is_final && fits(send, receive)) {
                pair(matcher, send, receive);
                return true;
            }
        }
    }
    if (sends < WINDOW || receives < WINDOW)
        return false;
    channel->queues[RECEIVES].first->endpoint.operation.is_doubtful = true;
    return true;
}

/* Whether the receive has to wait for a wildcard, which then gets the channel on its list. */
CT_INLINE bool block(const struct ct_matcher *matcher, struct channel *channel, const struct pending *receive)
{
    struct pending *blocker = receive->process->wildcards > 0 ? find_blocker(matcher, receive) : NULL;
    if (blocker != NULL) {
        channel->is_blocked = true;
        channel->next_blocked = blocker->blocked;
        blocker->blocked = channel;
    }
    return blocker != NULL;
}

/* The first kept endpoints belong to the partners that the other process dropped. Returns false if they have to wait.
 */
static bool use_up_surplus(struct ct_matcher *matcher, struct channel *channel)
{
    while (*channel->surplus != 0) {
        bool of_sends = *channel->surplus > 0;
        struct pending *first = channel->queues[of_sends ? RECEIVES : SENDS].first;
        if (first == NULL)
            break;
        if (!first->is_final || (of_sends && block(matcher, channel, first)))
            return false;
        leave_orphaned(matcher, first);
        *channel->surplus += of_sends ? -1 : 1;
    }
    return true;
}

/* Deals with the first in line on both endpoints. Returns false if they have to wait. */
CT_INLINE bool pair_first(struct ct_matcher *matcher, struct channel *channel, struct pending *send,
                          struct pending *receive)
{
    if (!send->is_final || !receive->is_final || block(matcher, channel, receive))
        return false;
    bool has_threads = (send->process->has_threads || receive->process->has_threads) &&
                       !(send->endpoint.operation.flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED));
    if (is_unplaced(matcher, send) || is_unplaced(matcher, receive)) {
        leave_orphaned(matcher, send);
        leave_orphaned(matcher, receive);
    } else if (CT_UNLIKELY(is_doubtful(send, receive)) && (!fits(send, receive) || fell_into_gap(send, receive))) {
        struct pending *odd = ct_endpoint_precedes(&receive->endpoint, &send->endpoint) ? receive : send;
        odd->process->refused++;
        leave_unpaired(matcher, odd);
    } else if (!has_threads || fits(send, receive)) {
        pair(matcher, send, receive);
    } else {
        return pair_among_threads(matcher, channel);
    }
    return true;
}

/* Delivers what the channel allows, and may remove it if that empties it. */
CT_INLINE void drain(struct ct_matcher *matcher, struct channel *channel)
{
    while (!channel->is_blocked && (CT_LIKELY(channel->surplus == NULL) || use_up_surplus(matcher, channel))) {
        struct pending *send = channel->queues[SENDS].first, *receive = channel->queues[RECEIVES].first;
        if (send == NULL && receive == NULL) {
            /* Most channels are soon used again. */
            if (matcher->channels.count > matcher->kept_channels) {
                ct_map_take(&matcher->channels, channel->key);
                ct_slabs_give(&matcher->channel_pool, channel);
            }
            return;
        }
        if (send != NULL && receive != NULL) {
            if (!pair_first(matcher, channel, send, receive))
                return;
            continue;
        }
        struct pending *alone = send != NULL ? send : receive;
        const struct ct_match_process *other = channel->ends[send != NULL];
        if (!alone->is_final || (other != NULL && (other->resolver != NULL || other->wildcards > 0)))
            return;
        leave_unpaired(matcher, alone);
    }
}

static void drain_slowly(struct ct_matcher *matcher, struct channel *channel)
{
    drain(matcher, channel);
}

/* Takes an endpoint out of its channel, to drop it or to put it where it turned out to belong. */
static void withdraw(struct ct_matcher *matcher, struct pending *pending)
{
    const struct ct_operation *operation = &pending->endpoint.operation;
    struct channel *old = pending->channel, *blocked = pending->blocked;
    bool is_known = operation->peer >= 0 && operation->tag != CT_TAG_ANY;
    dequeue(pending);
    if (operation->phase != CT_PHASE_CANCEL && is_known) {
        enqueue(matcher, pending);
        drain_slowly(matcher, pending->channel);
    } else {
        if (operation->phase != CT_PHASE_CANCEL) {
            deliver_alone(matcher, &pending->endpoint);
            pending->process->took_unknown |= operation->phase == CT_PHASE_RELEASE;
            for (const struct channel *channel = blocked; channel != NULL; channel = channel->next_blocked)
                for (struct pending *later = channel->queues[RECEIVES].first; later != NULL; later = later->next)
                    later->endpoint.operation.is_doubtful = true;
        }
        release(matcher, pending);
    }
    drain_slowly(matcher, old);
    while (blocked != NULL) {
        struct channel *channel = blocked;
        blocked = channel->next_blocked;
        channel->is_blocked = false;
        drain_slowly(matcher, channel);
    }
}

CT_INLINE void settle(struct ct_matcher *matcher, struct pending *pending)
{
    pending->is_final = true;
    if (pending->is_wildcard || pending->endpoint.operation.phase == CT_PHASE_CANCEL)
        withdraw(matcher, pending);
    else
        drain(matcher, pending->channel);
}

CT_INLINE bool can_pair(const struct ct_operation *operation)
{
    bool has_peer = operation->peer >= 0 || (operation->peer == CT_PEER_ANY && operation->op == CT_OP_RECV);
    if (operation->flags & (CT_FLAG_ON_STREAM | CT_FLAG_PARTITIONED))
        has_peer = operation->peer >= 0 && operation->sequence != 0;
    return operation->comm != NULL && has_peer &&
           (operation->op == CT_OP_RECV || operation->tag != CT_TAG_ANY || (operation->flags & CT_FLAG_ON_STREAM));
}

void ct_messages_take(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event,
                      const struct ct_operation *operation)
{
    struct ct_key id = {.low = operation->id};
    struct pending *pending;
    if (operation->phase != CT_PHASE_WHOLE && operation->phase != CT_PHASE_POST) {
        pending = ct_map_take(&process->posted, id);
        if (pending == NULL)
            return;
        ct_endpoint_end(event, operation, &pending->endpoint);
    } else {
        pending = ct_slabs_take(&matcher->endpoint_pool, sizeof(*pending));
        ct_endpoint_begin(event, operation, &pending->endpoint);
        pending->process = process;
        pending->blocked = NULL;
        pending->order = ++matcher->order;
        pending->is_final = false;
        pending->endpoint.operation.is_doubtful |=
            matcher->gave_up | (process->took_unknown && operation->op == CT_OP_RECV);
        matcher->has_doubt |= pending->endpoint.operation.is_doubtful;
        matcher->waiting++;
        process->waiting++;
        if (CT_UNLIKELY(!can_pair(operation))) {
            deliver_alone(matcher, &pending->endpoint);
            release(matcher, pending);
            return;
        }
        enqueue(matcher, pending);
        if (operation->phase == CT_PHASE_POST) {
            *ct_map_place(&process->posted, id) = pending;
            return;
        }
    }
    settle(matcher, pending);
}

void ct_messages_finish(struct ct_matcher *matcher, struct ct_match_process *process)
{
    for (size_t i = 0; i < process->posted.capacity; i++) {
        struct pending *pending = process->posted.entries[i].value;
        if (pending != NULL && pending->is_wildcard) {
            withdraw(matcher, pending);
        } else if (pending != NULL) {
            pending->is_final = true;
            drain_slowly(matcher, pending->channel);
        }
    }
    ct_map_free(&process->posted);
}

void ct_messages_flush(struct ct_matcher *matcher)
{
    for (size_t i = 0; i < matcher->trace->info.process_count; i++)
        ct_messages_finish(matcher, &matcher->processes[i]);
    size_t kept_channels = matcher->kept_channels;
    matcher->kept_channels = 0;
    struct channel **channels = NULL;
    for (size_t i = 0; i < matcher->channels.capacity; i++)
        if (matcher->channels.entries[i].value != NULL)
            arrput(channels, matcher->channels.entries[i].value);
    for (ptrdiff_t i = 0; i < arrlen(channels); i++) {
        struct channel *channel = channels[i];
        for (struct pending *receive = channel->queues[RECEIVES].first; receive != NULL; receive = receive->next)
            receive->endpoint.operation.is_doubtful = true;
        channel->ends[SENDS] = channel->ends[RECEIVES] = NULL;
        drain_slowly(matcher, channel);
    }
    arrfree(channels);
    matcher->kept_channels = kept_channels;
}
