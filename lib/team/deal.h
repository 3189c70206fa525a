/* Deals numbered items out to the threads of a team, again and again.
 *
 * Each thread has a block of neighbouring items: of 8 items and 2 threads, the first has 0 to 3. So a thread gets the
 * same items each time, and what they use stays in its cache. Only when it has run out does it take those of others. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ct_deal {
    unsigned thread_count;
    struct ct_hand *hands;
};

void ct_deal_open(unsigned thread_count, struct ct_deal *deal);
void ct_deal_close(struct ct_deal *deal);

/* While no thread takes any: offers the items from 0 to `count` - 1. */
void ct_deal_begin(struct ct_deal *deal, size_t count);

/* These return false if no item is left: in the thread's own block, and in any. */
bool ct_deal_take_own(struct ct_deal *deal, unsigned thread, size_t *item);
bool ct_deal_take_any(struct ct_deal *deal, unsigned thread, size_t *item);

bool ct_deal_is_over(const struct ct_deal *deal);

/* The thread in whose block an item lies. */
static inline unsigned ct_deal_owner(size_t item, size_t count, unsigned thread_count)
{
    return (unsigned)(item * thread_count / count);
}
