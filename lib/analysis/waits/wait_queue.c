/* When the queue is full it is sorted, and the earlier half goes on. */
#include "lib/analysis/waits/wait_queue.h"

#include <sys/param.h>

#include "lib/base/array.h"

#define CAPACITY (1 << 16)
#define DIGIT_BITS 11

struct ct_wait_key {
    int64_t end;
    uint32_t slot;
    bool is_outdone;
};

struct ct_seen_call {
    uint64_t round;
    int64_t begin;
};

static void sort_by_digit(struct ct_wait_queue *queue, int64_t earliest, unsigned shift)
{
    uint32_t starts[(1 << DIGIT_BITS) + 1] = {0};
    const uint64_t mask = (1 << DIGIT_BITS) - 1;
    size_t count = arrlenu(queue->keys);
    struct ct_wait_key *from = queue->keys;
    struct ct_wait_key *to = queue->scratch;
    for (size_t i = 0; i < count; i++)
        starts[(((uint64_t)from[i].end - (uint64_t)earliest) >> shift & mask) + 1]++;
    for (size_t digit = 0; digit < mask; digit++)
        starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++)
        to[starts[((uint64_t)from[i].end - (uint64_t)earliest) >> shift & mask]++] = from[i];
    queue->keys = to;
    queue->scratch = from;
}

/* A radix sort: with qsort this one step would take longer than all the rest of the analysis. */
static void sort(struct ct_wait_queue *queue)
{
    int64_t earliest = INT64_MAX;
    int64_t latest = INT64_MIN;
    for (size_t i = 0; i < arrlenu(queue->keys); i++) {
        earliest = MIN(earliest, queue->keys[i].end);
        latest = MAX(latest, queue->keys[i].end);
    }
    arrsetlen(queue->scratch, arrlenu(queue->keys));
    uint64_t spread = (uint64_t)latest - (uint64_t)earliest;
    for (unsigned shift = 0; shift < 64 && spread >> shift; shift += DIGIT_BITS)
        sort_by_digit(queue, earliest, shift);
}

/* Calls on one location do not overlap, so the claims of one call are neighbours among that location's. */
static void mark_outdone(struct ct_wait_queue *queue)
{
    queue->round++;
    for (size_t i = arrlenu(queue->keys); i-- > 0;) {
        const struct ct_wait *wait = &queue->waits[queue->keys[i].slot];
        struct ct_seen_call **locations = CT_ARRAY_AT(queue->seen, wait->place.process->index);
        struct ct_seen_call *seen = CT_ARRAY_AT(*locations, wait->location->index);
        queue->keys[i].is_outdone = seen->round == queue->round && seen->begin == wait->call_begin;
        *seen = (struct ct_seen_call){queue->round, wait->call_begin};
    }
}

static void deliver(struct ct_wait_queue *queue, size_t count)
{
    if (count == 0)
        return;

    sort(queue);
    mark_outdone(queue);
    for (size_t i = 0; i < count; i++) {
        if (!queue->keys[i].is_outdone)
            queue->deliver(queue->context, &queue->waits[queue->keys[i].slot]);
        arrput(queue->free_slots, queue->keys[i].slot);
    }
    arrdeln(queue->keys, 0, count);
}

void ct_wait_queue_add(struct ct_wait_queue *queue, const struct ct_wait *wait)
{
    if (arrlenu(queue->keys) == CAPACITY)
        deliver(queue, CAPACITY / 2);

    struct ct_wait_key key = {.end = wait->end};
    key.slot = arrlenu(queue->free_slots) > 0 ? arrpop(queue->free_slots) : (uint32_t)arraddnindex(queue->waits, 1);
    queue->waits[key.slot] = *wait;
    arrput(queue->keys, key);
}

void ct_wait_queue_drain(struct ct_wait_queue *queue)
{
    deliver(queue, arrlenu(queue->keys));
}

void ct_wait_queue_close(struct ct_wait_queue *queue)
{
    for (size_t i = 0; i < arrlenu(queue->seen); i++)
        arrfree(queue->seen[i]);
    arrfree(queue->seen);
    arrfree(queue->waits);
    arrfree(queue->free_slots);
    arrfree(queue->keys);
    arrfree(queue->scratch);
}
