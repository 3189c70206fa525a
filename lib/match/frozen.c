/* The first word has a bit for each word that differs from the model's. Those words follow. */
#include "lib/match/frozen.h"

#include "lib/match/shard.h"

#define WORDS (sizeof(struct ct_pending) / sizeof(uint64_t))
_Static_assert(WORDS <= 64, "a bit for each word");

void *ct_frozen_make(const struct ct_pending *pending, const struct ct_pending *model)
{
    uint64_t own[WORDS], usual[WORDS], kept[1 + WORDS] = {0};
    memcpy(own, pending, sizeof own);
    memcpy(usual, model, sizeof usual);
    size_t count = 1;
    for (size_t i = 0; i < WORDS; i++) {
        kept[0] |= (uint64_t)(own[i] != usual[i]) << i;
        kept[count] = own[i];
        count += own[i] != usual[i];
    }
    return memcpy(ct_memory_allocate_raw(count * sizeof *kept), kept, count * sizeof *kept);
}

void ct_frozen_thaw(void *frozen, const struct ct_pending *model, struct ct_pending *pending)
{
    const uint64_t *next = frozen;
    *pending = *model;
    for (uint64_t differing = *next++; differing != 0; differing &= differing - 1)
        memcpy((char *)pending + sizeof *next * (size_t)__builtin_ctzll(differing), next++, sizeof *next);
    free(frozen);
}
