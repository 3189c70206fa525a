/* A table of answers that can be worked out again, so it forgets them all when it is full or memory runs out. It takes
 * its memory from the system, since a wrapped call may come from a signal handler that has interrupted malloc. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

/* Starts as CT_MEMO. An entry is a key, which is never 0, and then its value. */
struct ct_memo {
    uint64_t *entries;
    uint32_t capacity, count;
    uint32_t entry_words, limit;
};

#define CT_MEMO(value_bytes, most)                                                                                     \
    {                                                                                                                  \
        .entry_words = 1 + ((value_bytes) + 7) / 8, .limit = (most)                                                    \
    }

/* Mixes two words into a hash. */
CT_INLINE uint64_t ct_memo_mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)(a ^ 0x9e3779b97f4a7c15U) * (b ^ 0xd6e8feb86659fd93U);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The key's value, or NULL. It holds until the next ct_memo_put. */
const void *ct_memo_find(const struct ct_memo *memo, uint64_t key);

void ct_memo_put(struct ct_memo *memo, uint64_t key, const void *value, size_t size);
void ct_memo_clear(struct ct_memo *memo);
