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
    meter->offering &= ~(1ULL << channel);
    meter->in_network |= 1ULL << channel;
}

void ct_meter_finish(struct ct_meter *meter, unsigned channel, uint64_t bytes, uint64_t now)
{
    struct ct_meter_channel *own = use(meter, channel);
    if (own->given == own->finished)
        return;
    advance(meter, now);
    if (meter->is_sender) {
        bytes = own->sizes[own->finished % CT_METER_DEPTH];
        if (meter->share - own->share_at_front >= own->slowest_ticks) {
            own->slowest_ticks = meter->share - own->share_at_front;
            own->slowest_bytes = (uint32_t)bytes;
        }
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

void ct_meter_read(struct ct_meter *meter, uint64_t now, struct ct_transfer_words *words)
{
    advance(meter, now);
    words->bytes = meter->bytes;
    memcpy(words->waited, meter->waited, sizeof words->waited);
    words->slowest_bytes = words->slowest_ticks = 0;
    for (uint64_t left = meter->used; left != 0; left &= left - 1) {
        words->slowest_bytes += meter->channels[__builtin_ctzll(left)].slowest_bytes;
        words->slowest_ticks += meter->channels[__builtin_ctzll(left)].slowest_ticks;
    }
    words->ready_age = age_of(meter, meter->ready_at);
    words->first_age = age_of(meter, meter->first_at);
    words->first_bytes = meter->first_bytes;
    words->last_age = age_of(meter, meter->last_at);
    words->network_channels = meter->in_network | meter->offering;
    words->open_channels = words->network_channels | meter->holding;
}
