#include "lib/analysis/hang/pace.h"

#include <sys/param.h>

#include "lib/base/array.h"

#define MAX_HABITS 4096

int64_t ct_stays_usual(const struct ct_stays *stays)
{
    size_t count = stays != NULL ? MIN(stays->count, CT_RECENT_STAYS) : 0;
    float median = 0;
    for (size_t i = 0; i < count; i++) {
        size_t shorter = 0;
        for (size_t j = 0; j < count; j++)
            shorter += stays->recent[j] < stays->recent[i];
        if (shorter <= (count - 1) / 2)
            median = MAX(median, stays->recent[i]);
    }
    return (int64_t)MIN(median, (float)(INT64_MAX / 4));
}

static void add_stay(struct ct_stays *stays, int64_t length, const struct ct_signs *signs)
{
    if (CT_UNLIKELY(length >= CT_SHORTEST_PAUSE_NS) && length / 2 > ct_stays_usual(stays)) {
        stays->pause_count++;
        stays->pause_spacing = stays->count - stays->last_pause;
        stays->last_pause = stays->count;
        stays->longest_pause = MAX(stays->longest_pause, length);
        stays->most_busy = MAX(stays->most_busy, MIN(signs->busy_ns, length));
        for (size_t i = CT_MAX_SPOTS; i-- > 0;)
            ct_spots_add(&stays->spots, signs->spots.at[i]);
    }
    stays->recent[stays->count++ % CT_RECENT_STAYS] = (float)length;
}

static struct ct_key key_of(const struct ct_region *function, uint64_t site)
{
    return (struct ct_key){ct_word_pair(function->op << 8 | function->library, function->flags), site};
}

/* Returns 1 + its number. */
static size_t obtain_habit(struct ct_pace *pace, struct ct_key call)
{
    while (CT_UNLIKELY(pace->numbers.count < arrlenu(pace->habits)))
        ct_map_number(&pace->numbers, pace->habits[pace->numbers.count].call);
    if (CT_UNLIKELY(pace->numbers.count == MAX_HABITS) && ct_map_get(&pace->numbers, call) == NULL) {
        /* Those of the start-up must not keep out those of the main loop, which soon come back. */
        ct_array_clear(pace->habits);
        ct_map_free(&pace->numbers);
        pace->numbers = (struct ct_map){0};
    }
    size_t number = ct_map_number(&pace->numbers, call);
    CT_ARRAY_AT(pace->habits, number)->call = call;
    return number + 1;
}

void ct_pace_take_call(struct ct_pace *pace, const struct ct_event *call)
{
    /* The calls that a checkpoint carries did not follow each other. */
    if (pace->last != 0 && call->begin >= call->location->process->kept_from)
        add_stay(&pace->habits[pace->last - 1].after, MAX(call->begin - pace->active, 0), &pace->signs);
    pace->last = obtain_habit(pace, key_of(call->region, call->site));
    add_stay(&pace->habits[pace->last - 1].inside, call->end - call->begin, &pace->signs);
    pace->active = call->end;
    pace->signs = (struct ct_signs){0};
}

const struct ct_stays *ct_pace_stays_at(const struct ct_pace *pace, const struct ct_hang_place *place)
{
    if (place->kind != CT_PLACE_CALL)
        return pace->last != 0 ? &pace->habits[pace->last - 1].after : NULL;
    struct ct_key call = key_of(place->function, place->site);
    for (size_t i = 0; i < arrlenu(pace->habits); i++) {
        if (pace->habits[i].call.high == call.high && pace->habits[i].call.low == call.low)
            return &pace->habits[i].inside;
    }
    return NULL;
}

/* Pauses came after the 100th and the 200th step. One after about the 300th is due, and one after the 240th is not. */
static bool is_due(const struct ct_stays *stays)
{
    uint64_t since = stays->count - stays->last_pause, slack = stays->pause_spacing / 4;
    return stays->pause_count >= 2 && since + slack >= stays->pause_spacing && since <= stays->pause_spacing + slack;
}

int64_t ct_stays_precedent(const struct ct_stays *stays, const struct ct_thread_look *looks, int64_t since)
{
    if (stays == NULL)
        return 0;
    size_t known = 0, new = 0;
    for (const struct ct_thread_look *look = looks; look != looks + arrlen(looks); look++) {
        if (look->time > since && look->spot != 0)
            ++*(ct_spots_have(&stays->spots, look->spot) ? &known : &new);
    }
    /* A single stay may have been the start-up. */
    if (ct_looks_activity(looks, since) == CT_ACTIVITY_BLOCKED && known + new > 0)
        return new == 0           ? MAX(stays->longest_pause, ct_stays_usual(stays))
               : stays->count > 1 ? ct_stays_usual(stays)
                                  : 0;
    return MAX(is_due(stays) ? stays->longest_pause : 0, ct_stays_usual(stays));
}

void ct_pace_free(struct ct_pace *pace)
{
    arrfree(pace->habits);
    ct_map_free(&pace->numbers);
}
