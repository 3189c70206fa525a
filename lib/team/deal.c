#include "lib/team/deal.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "lib/base/memory.h"

struct ct_hand {
    _Atomic size_t next;
    size_t end;
} __attribute__((aligned(CT_CACHE_LINE)));

void ct_deal_open(unsigned thread_count, struct ct_deal *deal)
{
    *deal = (struct ct_deal){thread_count, ct_memory_allocate_lines(thread_count, sizeof *deal->hands)};
}

void ct_deal_close(struct ct_deal *deal)
{
    free(deal->hands);
}

void ct_deal_begin(struct ct_deal *deal, size_t count)
{
    for (size_t i = 0, begin = 0; i < deal->thread_count; begin = deal->hands[i++].end) {
        deal->hands[i].next = begin;
        deal->hands[i].end = ((i + 1) * count + deal->thread_count - 1) / deal->thread_count;
    }
}

/* The first look only reads, so that an empty hand stays in the caches of all who ask. */
bool ct_deal_take_own(struct ct_deal *deal, unsigned thread, size_t *item)
{
    struct ct_hand *hand = &deal->hands[thread];
    return hand->next < hand->end && (*item = hand->next++) < hand->end;
}

bool ct_deal_take_any(struct ct_deal *deal, unsigned thread, size_t *item)
{
    for (unsigned i = 0; i < deal->thread_count; i++)
        if (ct_deal_take_own(deal, (thread + i) % deal->thread_count, item))
            return true;
    return false;
}

bool ct_deal_is_over(const struct ct_deal *deal)
{
    for (unsigned i = 0; i < deal->thread_count; i++)
        if (deal->hands[i].next < deal->hands[i].end)
            return false;
    return true;
}
