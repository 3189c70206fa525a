/* Keeps a waiting endpoint in a third of its usual room.
 *
 * In an all-to-all among 1,000 ranks, half a million endpoints wait at once for partners that have not been read yet.
 * They are much alike, so only the words in which each differs from a model are kept. */
#pragma once

struct ct_pending;

/* The result comes from the heap, and thawing frees it. */
void *ct_frozen_make(const struct ct_pending *pending, const struct ct_pending *model);
void ct_frozen_thaw(void *frozen, const struct ct_pending *model, struct ct_pending *pending);
