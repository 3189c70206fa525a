#include "lib/match/edge_queue.h"

#include <sys/param.h>

#include "lib/match/edges.h"

#define LEAST_BATCH 4096
#define DIGIT_BITS 11

struct ct_edge_key {
    int64_t end;
    uint32_t index;
    bool is_outdone; /* its call has a longer edge */
};

/* What is known of the calls on one location. */
struct calls {
    uint64_t release;        /* in which `longest` was set */
    struct ct_edge *longest; /* of one call */
    int64_t delivered,
        delivered_before; /* the begin of the last call whose edge was delivered, by now and by the release before */
};

void ct_edge_queue_add(struct ct_edge_queue *queue, const struct ct_edge *edges, size_t count)
{
    if (count > 0)
        memcpy(arraddnptr(queue->edges, count), edges, count * sizeof *edges);
}

static void sort_by_digit(struct ct_edge_queue *queue, int64_t earliest, unsigned shift)
{
    uint32_t starts[(1 << DIGIT_BITS) + 1] = {0};
    const uint64_t mask = (1 << DIGIT_BITS) - 1;
    size_t count = arrlenu(queue->keys);
    struct ct_edge_key *from = queue->keys, *to = queue->scratch;
    for (size_t i = 0; i < count; i++)
        starts[(((uint64_t)from[i].end - (uint64_t)earliest) >> shift & mask) + 1]++;
    for (size_t digit = 0; digit < mask; digit++)
        starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++)
        to[starts[((uint64_t)from[i].end - (uint64_t)earliest) >> shift & mask]++] = from[i];
    queue->keys = to;
    queue->scratch = from;
}

static int64_t comm_number(const struct ct_edge *edge)
{
    return edge->place.comm != NULL ? (int64_t)edge->place.comm->index : -1;
}

/* Edges that end at one moment are found in an order that depends on the team, so they are ordered by their contents.
 * Of one call's edges the last counts, which is that of its largest operation. */
static int compare_ties(const void *left, const void *right, void *edges)
{
    const struct ct_edge *a = (struct ct_edge *)edges + ((const struct ct_edge_key *)left)->index;
    const struct ct_edge *b = (struct ct_edge *)edges + ((const struct ct_edge_key *)right)->index;
    /* A stall may be the reason why its thread came only now. */
    if ((a->kind == CT_EDGE_STALL) != (b->kind == CT_EDGE_STALL))
        return a->kind == CT_EDGE_STALL ? -1 : 1;
    if (a->waiter.process != b->waiter.process)
        return ct_array_order(a->waiter.process, b->waiter.process);
    const int64_t pairs[][2] = {
        {a->waiter.location, b->waiter.location},
        {a->call_begin, b->call_begin},
        {b->begin, a->begin},
        {(int64_t)a->place.bytes, (int64_t)b->place.bytes},
        {b->kind, a->kind},
        {a->reason, b->reason},
        {a->partner.process, b->partner.process},
        {a->partner.location, b->partner.location},
        {comm_number(a), comm_number(b)},
        {(int64_t)a->place.site, (int64_t)b->place.site},
    };
    for (size_t i = 0; i < CT_LENGTH(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return ct_array_order(pairs[i][0], pairs[i][1]);
    return strcmp(a->place.function->name, b->place.function->name);
}

static void sort_ties(struct ct_edge_queue *queue)
{
    struct ct_edge_key *keys = queue->keys;
    for (size_t first = 0, next; first < arrlenu(keys); first = next) {
        bool is_sorted = true;
        for (next = first + 1; next < arrlenu(keys) && keys[next].end == keys[first].end; next++)
            is_sorted = is_sorted && compare_ties(&keys[next - 1], &keys[next], queue->edges) <= 0;
        if (!is_sorted)
            qsort_r(keys + first, next - first, sizeof *keys, compare_ties, queue->edges);
    }
}

/* A radix sort: with qsort this one step would take longer than all the rest of the analysis. */
static void sort(struct ct_edge_queue *queue)
{
    int64_t earliest = INT64_MAX, latest = INT64_MIN;
    size_t count = arrlenu(queue->edges);
    arrsetlen(queue->keys, count);
    arrsetlen(queue->scratch, count);
    for (uint32_t i = 0; i < count; i++) {
        queue->keys[i] = (struct ct_edge_key){queue->edges[i].end, .index = i};
        earliest = MIN(earliest, queue->edges[i].end);
        latest = MAX(latest, queue->edges[i].end);
    }
    uint64_t spread = (uint64_t)latest - (uint64_t)earliest;
    for (unsigned shift = 0; shift < 64 && spread >> shift; shift += DIGIT_BITS)
        sort_by_digit(queue, earliest, shift);
    sort_ties(queue);
}

static struct calls *calls_of(struct ct_edge_queue *queue, struct ct_location_id location)
{
    void **place = ct_map_place(&queue->locations, (struct ct_key){location.process, location.location});
    if (*place == NULL) {
        *place = ct_slabs_take(&queue->slabs, sizeof(struct calls));
        *(struct calls *)*place = (struct calls){.delivered = INT64_MIN};
    }
    return *place;
}

static uint64_t lot_of(const struct ct_edge *edge)
{
    return ct_key_mix((struct ct_key){(uint64_t)edge->call_begin, edge->partner.process});
}

/* Of the partners that one call waited about as long for, a lot picks the one to blame. Returns whether the shorter
 * edge must stay for that, since a longer one may still be found. */
static bool contest(struct ct_edge *longest, struct ct_edge *shorter, int64_t until)
{
    if (!ct_edges_are_tied(longest->end - shorter->end, longest->end - longest->call_begin) ||
        shorter->kind == CT_EDGE_COLLECTIVE || longest->kind == CT_EDGE_COLLECTIVE)
        return false;
    if (longest->end < until && lot_of(shorter) < lot_of(longest))
        longest->partner = shorter->partner;
    return longest->end >= until;
}

/* Calls on one location do not overlap, so the edges of one call are neighbours among that location's. Going backwards,
 * the first of them is the longest. */
static void mark_outdone(struct ct_edge_queue *queue, int64_t until)
{
    queue->release_count++;
    for (size_t i = arrlenu(queue->keys); i-- > 0;) {
        struct ct_edge *edge = &queue->edges[queue->keys[i].index];
        queue->late += edge->end < queue->delivered_until && !edge->is_rival;
        if (CT_UNLIKELY(edge->kind == CT_EDGE_SIGN))
            continue;
        struct calls *calls = calls_of(queue, edge->waiter);
        if (calls->release != queue->release_count)
            calls->delivered_before = calls->delivered;
        queue->late += calls->delivered_before == edge->call_begin;
        if (calls->release == queue->release_count && calls->longest != NULL &&
            calls->longest->call_begin == edge->call_begin) {
            edge->is_rival = contest(calls->longest, edge, until);
            queue->keys[i].is_outdone = !edge->is_rival;
            continue;
        }
        calls->release = queue->release_count;
        calls->longest = edge;
        if (edge->end < until)
            calls->delivered = MAX(calls->delivered, edge->call_begin);
    }
}

static void deliver_until(struct ct_edge_queue *queue, int64_t until)
{
    mark_outdone(queue, until);
    arrsetlen(queue->spare, 0);
    for (size_t i = 0; i < arrlenu(queue->keys); i++) {
        const struct ct_edge *edge = &queue->edges[queue->keys[i].index];
        if (queue->keys[i].is_outdone)
            continue;
        if (edge->end >= until || edge->is_rival) {
            arrput(queue->spare, *edge);
        } else {
            queue->deliver(queue->context, edge);
            queue->delivered_until = edge->end + 1;
        }
    }
    struct ct_edge *rest = queue->spare;
    queue->spare = queue->edges;
    queue->edges = rest;
    queue->held_back = arrlenu(rest);
}

void ct_edge_queue_release(struct ct_edge_queue *queue, int64_t watermark, int64_t frontier)
{
    /* What is held back gets sorted again, so it must stay a small part of the work. */
    size_t count = arrlenu(queue->edges);
    if (count < LEAST_BATCH + 2 * queue->held_back)
        return;
    sort(queue);
    if (queue->held_back > queue->patience)
        watermark = MAX(watermark, MIN(frontier, queue->keys[count - queue->patience / 2 - 1].end));
    deliver_until(queue, watermark);
}

void ct_edge_queue_close(struct ct_edge_queue *queue)
{
    if (arrlenu(queue->edges) > 0) {
        sort(queue);
        deliver_until(queue, INT64_MAX);
    }
    arrfree(queue->edges);
    arrfree(queue->spare);
    arrfree(queue->keys);
    arrfree(queue->scratch);
    ct_map_free(&queue->locations);
    ct_slabs_free(&queue->slabs);
}
