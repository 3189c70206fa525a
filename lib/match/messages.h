/* Pairs the sends and receives of a shard. */
#pragma once

#include "lib/match/shard.h"

/* An endpoint is added when it is posted, and settled when it is final. It is released once it has been delivered. */
/* Takes endpoints up to the first that is no plain message, and returns how many it took. Those need neither of the
 * next two functions. */
size_t ct_messages_take_plain(struct ct_shard *shard, const struct ct_endpoint *endpoints, size_t count);

void ct_messages_add(struct ct_shard *shard, struct ct_pending *pending);
void ct_messages_settle(struct ct_shard *shard, struct ct_pending *pending);

/* Delivers all that are left, which must have been settled. */
void ct_messages_flush(struct ct_shard *shard);
