/* Puts waits in the order in which they ended, and keeps only the longest claim of each call. */
#pragma once

#include "lib/analysis/waits/waits.h"

/* Set `deliver` and `context`, and zero the rest. Memory is bounded, so a wait that is found tens of thousands of waits
 * after its time is delivered out of order. */
struct ct_wait_queue {
    ct_wait_fn *deliver;
    void *context;
    struct ct_wait *waits;
    uint32_t *free_slots;
    struct ct_wait_key *keys, *scratch;
    struct ct_seen_call **seen; /* by process and location */
    uint64_t round;
};

void ct_wait_queue_add(struct ct_wait_queue *queue, const struct ct_wait *wait);
void ct_wait_queue_drain(struct ct_wait_queue *queue);
void ct_wait_queue_close(struct ct_wait_queue *queue);
