/* Compares each long call with the latest signs that could have ended it. */
#include "lib/match/signs.h"

#include <sys/param.h>

#include "lib/model/rules.h"

static const struct topic {
    enum ct_sign sign;
    bool is_at_waiter; /* it concerns the waiter's own window, and not that of its target */
    enum ct_edge_kind kind;
    enum ct_wait_reason reason;
} topics[] = {
    {CT_SIGN_UNLOCKS_EXCLUSIVE, false, CT_EDGE_LATE_RECEIVER, CT_REASON_LOCK},
    {CT_SIGN_UNLOCKS_SHARED, false, CT_EDGE_LATE_RECEIVER, CT_REASON_LOCK},
    {CT_SIGN_POSTS, true, CT_EDGE_LATE_RECEIVER, CT_REASON_EPOCH},
    {CT_SIGN_COMPLETES, true, CT_EDGE_LATE_SENDER, CT_REASON_EPOCH},
    {CT_SIGN_WRITES, true, CT_EDGE_LATE_SENDER, CT_REASON_VALUE},
    {CT_SIGN_RETURNS, false, CT_EDGE_LATE_RECEIVER, CT_REASON_NO_PROGRESS},
};

struct deed {
    int64_t time, owed_since;
    struct ct_location_id by;
    const struct topic *topic;
};

static struct ct_key key_of(const struct topic *topic, const struct ct_edge *sign, uint32_t process)
{
    return (struct ct_key){topic->sign == CT_SIGN_RETURNS ? 0 : sign->place.comm->index,
                           ct_word_pair(process, topic->sign)};
}

/* A partner's return to MPI says the least, so it loses where it is as late as something else. */
static void consider(const struct ct_signs *signs, const struct ct_edge *call, struct ct_key key, struct deed *latest)
{
    const struct deed *deed = ct_map_get(&signs->latest, key);
    if (deed != NULL && deed->by.process != call->waiter.process && deed->time > latest->time)
        *latest = *deed;
}

static bool explain(const struct ct_signs *signs, const struct ct_edge *call, struct ct_edge *wait)
{
    struct deed latest = {.time = call->call_begin};
    for (const struct topic *topic = topics; topic != topics + CT_LENGTH(topics); topic++) {
        if (!(call->reason & topic->sign))
            continue;
        consider(signs, call, key_of(topic, call, topic->is_at_waiter ? call->waiter.process : call->last), &latest);
        if (topic->sign == CT_SIGN_UNLOCKS_SHARED)
            consider(signs, call, key_of(topic, call, CT_SIGN_FOR_ALL), &latest);
    }
    int64_t begin = MAX(call->call_begin, latest.owed_since);
    if (latest.topic == NULL || !ct_rule_was_held_until(begin, latest.time, call->end))
        return false;

    /* The edge has the length of the wait, but must end with the call to stay in order. */
    double share = (double)(latest.time - begin) / (double)(call->end - call->call_begin);
    *wait = *call;
    wait->begin = call->end - (int64_t)(share * (double)(call->end - call->begin) + 0.5);
    wait->partner = latest.by;
    wait->last = latest.by.process;
    wait->kind = latest.topic->kind;
    wait->reason = latest.topic->reason;
    return true;
}

bool ct_signs_read(struct ct_signs *signs, const struct ct_edge *sign, struct ct_edge *wait)
{
    if (sign->reason & CT_SIGN_AWAITED)
        return explain(signs, sign, wait);
    for (const struct topic *topic = topics; topic != topics + CT_LENGTH(topics); topic++)
        if (sign->reason & topic->sign)
            *(struct deed *)ct_map_obtain(&signs->latest, key_of(topic, sign, sign->last), sizeof(struct deed)) =
                (struct deed){sign->end, sign->begin, sign->waiter, topic};
    return false;
}

void ct_signs_free(struct ct_signs *signs)
{
    ct_map_free_all(&signs->latest);
}
