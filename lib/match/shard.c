/* Keeps each endpoint until it is final, and hands it to the part that finds its partners. */
#include "lib/match/shard.h"

#include "lib/match/collectives.h"
#include "lib/match/messages.h"

void ct_shard_begin(struct ct_shard *shard, struct ct_match_thread *thread)
{
    struct ct_cohort *cohort = ct_memory_allocate(1, sizeof *cohort);
    cohort->time = INT64_MAX;
    arrput(shard->cohorts, cohort);
    shard->thread = thread;
}

int64_t ct_shard_end(struct ct_shard *shard)
{
    int64_t earliest = INT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(shard->cohorts); i++) {
        struct ct_cohort *cohort = shard->cohorts[i];
        if (cohort->count == 0) {
            free(cohort);
            continue;
        }
        earliest = cohort->time < earliest ? cohort->time : earliest;
        shard->cohorts[kept++] = cohort;
    }
    arrsetlen(shard->cohorts, kept);
    return earliest;
}

CT_INLINE struct ct_key key_of(const struct ct_endpoint *endpoint)
{
    return (struct ct_key){endpoint->id.process, endpoint->operation.id};
}

CT_INLINE void settle(struct ct_shard *shard, struct ct_pending *pending)
{
    pending->endpoint.is_final = true;
    if (CT_UNLIKELY(pending->endpoint.is_orphan)) {
        ct_shard_orphan(shard, &pending->endpoint);
        ct_shard_release(shard, pending);
    } else if (ct_is_message(&pending->endpoint.operation)) {
        ct_messages_settle(shard, pending);
    } else {
        ct_collectives_settle(shard, pending);
    }
}

CT_INLINE void add(struct ct_shard *shard, const struct ct_endpoint *endpoint)
{
    struct ct_pending *pending = ct_shard_keep(shard, endpoint);
    pending->endpoint.operation.is_doubtful |= shard->matcher->gave_up;
    shard->has_doubt |= pending->endpoint.operation.is_doubtful;
    if (CT_LIKELY(!endpoint->is_orphan))
        (ct_is_message(&endpoint->operation) ? ct_messages_add : ct_collectives_add)(shard, pending);
    if (endpoint->is_final)
        settle(shard, pending);
    else
        *ct_map_place(&shard->open, key_of(endpoint)) = pending;
}

static void update(struct ct_shard *shard, const struct ct_endpoint *last)
{
    struct ct_pending *pending = ct_map_take(&shard->open, key_of(last));
    if (pending == NULL) {
        free(last->watch);
        return;
    }
    struct ct_endpoint *endpoint = &pending->endpoint;
    if (last->operation.phase == CT_PHASE_COMPLETE) {
        const struct ct_endpoint first = *endpoint;
        *endpoint = *last;
        endpoint->begin = first.begin;
        endpoint->gap_end = first.gap_end;
        endpoint->operation.is_doubtful = first.operation.is_doubtful;
    }
    endpoint->operation.phase = last->operation.phase;
    endpoint->watch = last->watch;
    settle(shard, pending);
}

void ct_shard_take(struct ct_shard *shard, const struct ct_endpoint *endpoints, size_t count)
{
    for (size_t i = 0; i < count && (i += ct_messages_take_plain(shard, endpoints + i, count - i)) < count; i++) {
        if (CT_UNLIKELY(endpoints[i].is_update))
            update(shard, &endpoints[i]);
        else
            add(shard, &endpoints[i]);
    }
}

void ct_shard_flush(struct ct_shard *shard)
{
    /* The wildcards go last, so that the receives behind them are known when they turn out to have taken nothing. */
    for (int wildcards = 0; wildcards <= 1; wildcards++) {
        for (size_t i = 0; i < shard->open.capacity; i++) {
            struct ct_map_entry *entry = &shard->open.entries[i];
            struct ct_pending *pending = entry->value;
            if (pending == NULL || (!wildcards && !pending->endpoint.is_orphan && pending->is_wildcard))
                continue;
            entry->value = NULL;
            settle(shard, pending);
        }
    }
    ct_map_free(&shard->open);
    shard->is_flushing = true;
    ct_messages_flush(shard);
    ct_collectives_flush(shard);
    shard->is_flushing = false;
}

void ct_shard_free(struct ct_shard *shard)
{
    ct_map_free(&shard->channels);
    ct_map_free_all(&shard->surpluses);
    ct_map_free(&shard->instances);
    ct_slabs_free(&shard->pending_slabs);
    ct_slabs_free(&shard->channel_slabs);
    ct_slabs_free(&shard->instance_slabs);
    arrfree(shard->cohorts);
}
