#include "lib/analysis/links/ends.h"

#include <math.h>
#include <sys/param.h>

#include "lib/model/rules.h"

#define MOST_PER_PROCESS 1024
#define MOST 32768
#define FEED_LENGTH 256

/* A wait for more messages than this, as in an all-to-all, cannot tell which was slow. */
#define MOST_IN_WAIT 32

/* A library sends up to so much without asking the receiver. */
#define MOST_EAGER_BYTES (256 << 10)

void ct_ends_open(struct ct_ends *ends, size_t process_count)
{
    *ends = (struct ct_ends){PTHREAD_MUTEX_INITIALIZER, INFINITY, MIN(MOST_PER_PROCESS * process_count, MOST), NULL};
}

void ct_ends_close(struct ct_ends *ends)
{
    arrfree(ends->ends);
}

/* The highest threshold that at most `capacity` priorities are below. Floats that are not negative have the order of
 * their bits, so it is found one bit at a time, which is far quicker than sorting. */
static float find_threshold(const struct ct_ends *ends)
{
    size_t count = arrlenu(ends->ends);
    uint32_t *priorities = ct_memory_allocate(count, sizeof *priorities), bits = 0;
    for (size_t i = 0; i < count; i++)
        memcpy(&priorities[i], &ends->ends[i].priority, sizeof *priorities);
    for (uint32_t bit = 1U << 30; bit != 0; bit >>= 1) {
        size_t below = 0;
        for (size_t i = 0; i < count; i++)
            below += priorities[i] < (bits | bit);
        bits |= below <= ends->capacity ? bit : 0;
    }
    free(priorities);
    float threshold;
    memcpy(&threshold, &bits, sizeof threshold);
    return threshold;
}

static void cut(struct ct_ends *ends)
{
    float threshold = arrlenu(ends->ends) > ends->capacity ? find_threshold(ends) : INFINITY;
    if (threshold < ends->threshold)
        ends->threshold = threshold;

    size_t count = 0;
    for (size_t i = 0; i < arrlenu(ends->ends); i++) {
        if (ends->ends[i].priority < ends->threshold)
            ends->ends[count++] = ends->ends[i];
    }
    arrsetlen(ends->ends, count);
}

CT_INLINE uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
}

/* Most ends of a long run are turned away here, at the cost of one comparison. */
CT_INLINE bool is_wanted(const struct ct_ends *ends, uint64_t group, float bytes)
{
    return (float)(uint32_t)(group >> 40) <=
           atomic_load_explicit(&ends->threshold, memory_order_relaxed) * (bytes + CT_LINK_FIXED_BYTES) * (1 << 25);
}

static void keep(struct ct_ends *ends, const struct ct_end *end)
{
    if (end->priority >= ends->threshold)
        return;
    arrsetcap(ends->ends, ends->capacity + ends->capacity / 4 + 1);
    arrput(ends->ends, *end);
    if (arrlenu(ends->ends) == arrcap(ends->ends))
        cut(ends);
}

/* The caller has taken the lock, and this gives it back. */
static void empty_feed(struct ct_end_feed *feed)
{
    for (size_t i = 0; i < arrlenu(feed->waiting); i++)
        keep(feed->sample, &feed->waiting[i]);
    pthread_mutex_unlock(&feed->sample->lock);
    ct_array_clear(feed->waiting);
}

static void add(struct ct_end_feed *feed, float group_bytes, struct ct_end *end)
{
    end->chance = 1 / (group_bytes + CT_LINK_FIXED_BYTES);
    end->priority = (float)(uint32_t)(end->group >> 40) / (1 << 24) * end->chance;
    if (end->priority >= feed->sample->threshold)
        return;
    arrput(feed->waiting, *end);
    if (arrlenu(feed->waiting) % FEED_LENGTH == 0 && pthread_mutex_trylock(&feed->sample->lock) == 0)
        empty_feed(feed);
}

void ct_end_feed_close(struct ct_end_feed *feed)
{
    if (feed->waiting == NULL)
        return;
    pthread_mutex_lock(&feed->sample->lock);
    empty_feed(feed);
    arrfree(feed->waiting);
}

double ct_ends_weight(const struct ct_ends *ends, const struct ct_end *end)
{
    return ends->threshold > 0 ? MAX((double)end->chance / ends->threshold, 1) : 1;
}

void ct_ends_add_transfer(struct ct_end_feed *feed, const struct ct_transfer *transfer)
{
    const struct ct_operation *operation = &transfer->operation;
    const struct ct_process *from = operation->comm->members[transfer->from].process;
    const struct ct_process *to = operation->comm->members[transfer->to].process;
    if (from == NULL || to == NULL || transfer->bytes == 0)
        return;
    bool is_message = ct_op_class(operation->op) == CT_CLASS_POINT, is_known = operation->sequence != 0;
    uint64_t link = mix(ct_word_pair(from->index, to->index), ct_word_pair(operation->comm->index, is_message));
    struct ct_end end = {.group = mix(link, is_known ? operation->sequence : ~(uint64_t)transfer->time),
                         .function = operation->function,
                         .site = operation->site,
                         .from = from->index,
                         .to = to->index,
                         .bytes = transfer->bytes,
                         .begin = transfer->first_given,
                         .end = transfer->last_finished,
                         .is_sender = transfer->is_sent,
                         .library = CT_LIBRARY_NCCL,
                         .op = (uint8_t)operation->op,
                         .transfer = {transfer->last_given, transfer->first_finished,
                                      transfer->waited[CT_TRANSFER_NETWORK], (float)transfer->fast_bytes,
                                      (float)transfer->fast_ns,
                                      (float)transfer->first_bytes * (float)transfer->channel_count,
                                      operation->algorithm != NULL && strcmp(operation->algorithm, "RING") != 0}};
    add(feed, (float)(is_known ? operation->bytes : transfer->bytes), &end);
}

static bool has_exact_times(const struct ct_endpoint *endpoint)
{
    const uint32_t inexact = CT_EVENT_CUT_SHORT | CT_EVENT_FAILED | CT_EVENT_MAY_END_LATER | CT_EVENT_RESUMED;
    return ct_endpoint_has_times(endpoint) && endpoint->ended && !(endpoint->flags & inexact) &&
           endpoint->watch == NULL && endpoint->wait_region->op != CT_OP_TEST && !endpoint->operation.is_doubtful;
}

/* A message may need both ranks to be inside the library, so it can proceed once the partner waits for it too. If the
 * partner had posted it but was not waiting yet, some other call may have moved it, and there is no telling when. */
static void add_wait(struct ct_end_feed *feed, uint64_t group, const struct ct_endpoint *own,
                     const struct ct_endpoint *partner)
{
    bool is_sender = own->operation.op == CT_OP_SEND, is_on_stream = own->operation.flags & CT_FLAG_ON_STREAM;
    bool needs_partner = !is_sender || partner->begin <= own->end;
    const struct ct_endpoint *send = is_sender ? own : partner, *receive = is_sender ? partner : own;
    bool went_ahead = send->end < own->wait_begin || (own->operation.bytes <= MOST_EAGER_BYTES && !is_on_stream);
    struct ct_end end = {
        .group = group,
        .function = is_on_stream ? own->operation.function : own->wait_region,
        .site = is_on_stream ? own->operation.site : own->wait_site,
        .from = send->id.process,
        .to = receive->id.process,
        .bytes = send->operation.bytes,
        .begin = needs_partner ? MAX(own->wait_begin, partner->wait_begin) : own->wait_begin,
        .end = own->end,
        .is_sender = is_sender,
        .library = (uint8_t)own->operation.function->library,
        .message = {.partner_end = partner->end,
                    .count = own->wait_count,
                    .is_unclear = needs_partner && (!has_exact_times(partner) || partner->wait_begin > own->end),
                    .has_head_start = (went_ahead && send->begin < own->wait_begin) ||
                                      (send->begin < send->wait_begin && receive->begin < receive->wait_begin &&
                                       MAX(send->begin, receive->begin) + (own->end - own->wait_begin) / 4 <
                                           MIN(send->wait_begin, receive->wait_begin)),
                    .is_on_stream = is_on_stream}};
    add(feed, own->wait_bytes, &end);
}

CT_INLINE void offer_wait(struct ct_end_feed *feed, const struct ct_endpoint *own, const struct ct_endpoint *partner)
{
    uint64_t group = mix(ct_word_pair(own->id.process, own->id.location) + (own->wait_id << 20), (uint64_t)own->end);
    if (CT_UNLIKELY(is_wanted(feed->sample, group, own->wait_bytes)) && own->is_selected &&
        own->wait_count <= MOST_IN_WAIT && has_exact_times(own))
        add_wait(feed, group, own, partner);
}

void ct_ends_add_message(struct ct_end_feed *feed, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    if (send == NULL || receive == NULL)
        return;
    offer_wait(feed, send, receive);
    offer_wait(feed, receive, send);
}

/* The member that came last waited for nobody, and its own clock tells how long the transfers took. */
void ct_ends_add_collective(struct ct_end_feed *feed, const struct ct_comm *comm,
                            const struct ct_endpoint *const *members)
{
    const struct ct_endpoint *last = members[0];
    const struct ct_operation *operation = &last->operation;
    uint64_t group = mix(mix(ct_word_pair(comm->index, operation->round), 0), operation->sequence);
    if (comm->size < 2 || last->location == NULL || !is_wanted(feed->sample, group, (float)operation->bytes) ||
        ct_op_class(operation->op) != CT_CLASS_COLLECTIVE || ct_rule_need(operation) != CT_NEED_EVERYONE ||
        (operation->flags & (CT_FLAG_NONBLOCKING | CT_FLAG_VARYING)) || operation->round != 0)
        return;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (!has_exact_times(members[i]) || members[i]->wait_count != 1)
            return;
        last = members[i]->begin > last->begin ? members[i] : last;
    }
    struct ct_end end = {.group = group,
                         .function = last->operation.function,
                         .site = last->operation.site,
                         .from = comm->index,
                         .to = last->id.process,
                         .bytes = operation->bytes,
                         .begin = last->begin,
                         .end = last->end,
                         .library = (uint8_t)comm->library,
                         .op = (uint8_t)operation->op,
                         .message.is_on_stream = operation->flags & CT_FLAG_ON_STREAM};
    if (last->is_selected)
        add(feed, (float)operation->bytes, &end);
}

void ct_ends_exchange(struct ct_ends *ends, struct ct_wire *wire)
{
    cut(ends);
    float threshold = ends->threshold;
    struct ct_end *other = wire->is_read ? NULL : ends->ends;
    CT_WIRE(wire, threshold);
    CT_WIRE_ARRAY(wire, other);
    for (size_t i = 0; i < arrlenu(other); i++)
        ct_wire_region(wire, &other[i].function);
    if (!wire->is_read)
        return;
    ends->threshold = MIN(ends->threshold, threshold);
    for (size_t i = 0; i < arrlenu(other); i++)
        keep(ends, &other[i]);
    arrfree(other);
}

static int compare_ends(const void *left, const void *right)
{
    const struct ct_end *a = left, *b = right;
    int order = ct_array_order((int64_t)a->group, (int64_t)b->group);
    order = order ? order : ct_array_order(b->is_sender, a->is_sender);
    order = order ? order : ct_array_order(a->from, b->from);
    order = order ? order : ct_array_order(a->to, b->to);
    order = order ? order : ct_array_order(a->begin, b->begin);
    return order ? order : ct_array_order((int64_t)a->bytes, (int64_t)b->bytes);
}

void ct_ends_settle(struct ct_ends *ends)
{
    cut(ends);
    ct_array_sort(ends->ends, sizeof *ends->ends, compare_ends);
}
