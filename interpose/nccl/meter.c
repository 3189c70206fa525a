#include "interpose/nccl/meter.h"

#include <stddef.h>
#include <string.h>

void ct_meter_open(struct ct_meter *meter, bool is_sender, uint64_t now)
{
    memset(meter, 0, offsetof(struct ct_meter, channels));
    meter->is_sender = is_sender;
    meter->now = meter->last_at = now;
}

static enum ct_transfer_wait awaited(const struct ct_meter *meter)
{
    if (meter->in_network != 0)
        return meter->is_sender || meter->first_at != 0 ? CT_TRANSFER_NETWORK : CT_TRANSFER_PEER;
    return meter->offering != 0 ? CT_TRANSFER_PEER : CT_TRANSFER_GPU;
}

/* Channels share the link, so each that has a chunk in the network is charged an equal part of the time. If two chunks
 * go side by side for 4 ms and one of them goes on alone for 1 ms, they cost 2 and 3 ms. `share` adds up those parts.
 */
static void advance(struct ct_meter *meter, uint64_t now)
{
    uint64_t passed = now > meter->now ? now - meter->now : 0;
    meter->now += passed;
    meter->waited[awaited(meter)] += passed;
    if (meter->in_network != 0)
        meter->share += passed / (unsigned)__builtin_popcountll(meter->in_network);
}

static struct ct_meter_channel *use(struct ct_meter *meter, unsigned channel)
{
    if (!(meter->used & 1ULL << channel))
        meter->channels[channel] = (struct ct_meter_channel){0};
    meter->used |= 1ULL << channel;
    return &meter->channels[channel];
}

void ct_meter_offer(struct ct_meter *meter, unsigned channel, uint64_t now)
{
    advance(meter, now);
    meter->offering |= 1ULL << channel;
}

void ct_meter_give(struct ct_meter *meter, unsigned channel, uint64_t bytes, uint64_t now)
{
    struct ct_meter_channel *own = use(meter, channel);
    advance(meter, now);
    if (meter->ready_at == 0 && (bytes != 0 || !meter->is_sender))
        meter->ready_at = meter->now;
    if (own->given == own->finished)
        own->share_at_front = meter->share;
    own->sizes[own->given++ % CT_METER_DEPTH] = (uint32_t)bytes;
    meter->given_at = meter->now;
    meter->offering &= ~(1ULL << channel);
    meter->in_network |= 1ULL << channel;
}

/* Every chunk has the same chance to be among the samples. A hash of its number stands in for chance. */
static void sample(struct ct_meter *meter, struct ct_meter_sample chunk)
{
    uint64_t count = ++meter->sampled_count;
    uint64_t place = count <= CT_METER_SAMPLES ? count - 1 : (count * 0x9e3779b97f4a7c15U >> 32) % count;
    if (place < CT_METER_SAMPLES)
        meter->samples[place] = chunk;
}

void ct_meter_finish(struct ct_meter *meter, unsigned channel, uint64_t bytes, uint64_t now)
{
    struct ct_meter_channel *own = use(meter, channel);
    if (own->given == own->finished)
        return;
    advance(meter, now);
    if (meter->is_sender) {
        bytes = own->sizes[own->finished % CT_METER_DEPTH];
        if (bytes != 0)
            sample(meter, (struct ct_meter_sample){bytes, meter->share - own->share_at_front});
        own->share_at_front = meter->share;
    } else {
        own->held++;
        meter->holding |= 1ULL << channel;
    }
    if (++own->finished == own->given)
        meter->in_network &= ~(1ULL << channel);
    if (meter->first_at == 0 && bytes != 0) {
        meter->first_at = meter->now;
        meter->first_bytes = bytes;
    }
    meter->last_at = meter->now;
    meter->bytes += bytes;
}

void ct_meter_release(struct ct_meter *meter, unsigned channel)
{
    struct ct_meter_channel *own = use(meter, channel);
    if (own->held > 0 && --own->held == 0)
        meter->holding &= ~(1ULL << channel);
}

static uint64_t age_of(const struct ct_meter *meter, uint64_t moment)
{
    return moment != 0 ? meter->now - moment : 0;
}

static void add_up_fast_chunks(struct ct_meter *meter, struct ct_transfer_words *words)
{
    struct ct_meter_sample *samples = meter->samples;
    size_t count = meter->sampled_count < CT_METER_SAMPLES ? meter->sampled_count : CT_METER_SAMPLES;
    for (size_t kept = count > 1 ? count * 3 / 4 : count; count > kept; count--) {
        size_t slowest = 0;
        for (size_t i = 1; i < count; i++) {
            if (samples[i].ticks * samples[slowest].bytes > samples[slowest].ticks * samples[i].bytes)
                slowest = i;
        }
        struct ct_meter_sample last = samples[count - 1];
        samples[count - 1] = samples[slowest];
        samples[slowest] = last;
    }
    words->fast_bytes = words->fast_ticks = 0;
    for (size_t i = 0; i < count; i++) {
        words->fast_bytes += samples[i].bytes;
        words->fast_ticks += samples[i].ticks;
    }
}

void ct_meter_read(struct ct_meter *meter, uint64_t now, struct ct_transfer_words *words)
{
    advance(meter, now);
    words->bytes = meter->bytes;
    memcpy(words->waited, meter->waited, sizeof words->waited);
    add_up_fast_chunks(meter, words);
    words->ready_age = age_of(meter, meter->ready_at);
    words->first_age = age_of(meter, meter->first_at);
    words->first_bytes = meter->first_bytes;
    words->last_age = age_of(meter, meter->last_at);
    words->given_age = age_of(meter, meter->given_at);
    words->channel_count = (unsigned)__builtin_popcountll(meter->used);
    words->network_channels = meter->in_network | meter->offering;
    words->open_channels = words->network_channels | meter->holding;
}
