/* Measures one transfer. It is told what happens to chunks, which pass each channel in order. */
#pragma once

#include <stdbool.h>

#include "lib/format/transfer_records.h"

#define CT_METER_CHANNELS 64
#define CT_METER_DEPTH 8 /* chunks that a channel has under way at most */
#define CT_METER_SAMPLES 32

struct ct_meter_sample {
    uint64_t bytes, ticks;
};

struct ct_meter_channel {
    uint32_t given, finished; /* chunks or buffers, to and by the network */
    uint32_t held;            /* chunks that a receiver's GPU has yet to take */
    uint32_t sizes[CT_METER_DEPTH];
    uint64_t share_at_front; /* the meter's `share` when its oldest chunk came to the front */
};

struct ct_meter {
    bool is_sender;
    uint64_t bytes, first_bytes;
    uint64_t waited[CT_TRANSFER_WAIT_COUNT];
    uint64_t now, ready_at, first_at, last_at, given_at;
    uint64_t share;
    uint64_t used, offering, in_network, holding; /* a bit for each channel */
    uint64_t sampled_count;                       /* the chunks from which `samples` are drawn */
    struct ct_meter_channel channels[CT_METER_CHANNELS];
    struct ct_meter_sample samples[CT_METER_SAMPLES];
};

void ct_meter_open(struct ct_meter *meter, bool is_sender, uint64_t now);

/* A sender has a chunk ready. */
void ct_meter_offer(struct ct_meter *meter, unsigned channel, uint64_t now);
/* The network takes a sender's chunk, or a receiver's buffer. */
void ct_meter_give(struct ct_meter *meter, unsigned channel, uint64_t bytes, uint64_t now);
/* It has finished with the oldest. Only a receiver has to tell the size. */
void ct_meter_finish(struct ct_meter *meter, unsigned channel, uint64_t bytes, uint64_t now);
/* A receiver's GPU has taken a chunk. */
void ct_meter_release(struct ct_meter *meter, unsigned channel);

/* Fills in the words from `bytes` on, but for `link_chunks`. */
void ct_meter_read(struct ct_meter *meter, uint64_t now, struct ct_transfer_words *words);
