/* Pairs the sends and receives of a shard. */
#pragma once

#include "lib/match/shard.h"

/* An endpoint is added when it is posted, and settled when it is final. It is released once it has been delivered. */
void ct_messages_add(struct ct_shard *shard, struct ct_pending *pending);
void ct_messages_settle(struct ct_shard *shard, struct ct_pending *pending);

/* Delivers all that are left, which must have been settled. */
void ct_messages_flush(struct ct_shard *shard);
