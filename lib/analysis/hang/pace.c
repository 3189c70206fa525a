#include "lib/analysis/hang/pace.h"

#include <sys/param.h>

#include "lib/base/array.h"

#define MAX_HABITS 4096
#define MAX_LOOKS 64
#define SHORTEST_PAUSE_NS 1000000000
#define LOOK_SPAN_NS 500000000

/* Shares of a thread's time: on a core or waiting for one, and blocked on files. */
#define BUSY_SHARE 0.25F
#define STIRRING_SHARE 0.02F
#define FILE_SHARE 0.1F

static bool has_spot(const struct ct_spots *spots, uint32_t spot)
{
    for (size_t i = 0; i < CT_MAX_SPOTS; i++) {
        if (spots->at[i] == spot)
            return true;
    }
    return false;
}

/* The oldest one gives way. */
static void add_spot(struct ct_spots *spots, uint32_t spot)
{
    if (spot == 0 || has_spot(spots, spot))
        return;
    memmove(spots->at + 1, spots->at, sizeof spots->at - sizeof spot);
    spots->at[0] = spot;
}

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

static void add_stay(struct ct_stays *stays, int64_t length, const struct ct_spots *spots)
{
    if (CT_UNLIKELY(length >= SHORTEST_PAUSE_NS) && length / 2 > ct_stays_usual(stays)) {
        stays->pause_count++;
        stays->pause_spacing = stays->count - stays->last_pause;
        stays->last_pause = stays->count;
        stays->longest_pause = MAX(stays->longest_pause, length);
        for (size_t i = CT_MAX_SPOTS; i-- > 0;)
            add_spot(&stays->spots, spots->at[i]);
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
        add_stay(&pace->habits[pace->last - 1].after, MAX(call->begin - pace->active, 0), &pace->spots);
    pace->last = obtain_habit(pace, key_of(call->region, call->site));
    add_stay(&pace->habits[pace->last - 1].inside, call->end - call->begin, &pace->spots);
    pace->active = call->end;
    pace->spots = (struct ct_spots){0};
}

void ct_pace_take_spot(struct ct_pace *pace, uint32_t spot)
{
    add_spot(&pace->spots, spot);
}

/* With no room, it takes the place of the thread that has not been seen for longest. */
static struct ct_look *obtain_look(struct ct_look **looks, uint32_t thread_id)
{
    size_t oldest = 0;
    for (size_t i = 0; i < arrlenu(*looks); i++) {
        if ((*looks)[i].thread_id == thread_id)
            return &(*looks)[i];
        oldest = (*looks)[i].time < (*looks)[oldest].time ? i : oldest;
    }
    size_t index = arrlenu(*looks) < MAX_LOOKS ? arrlenu(*looks) : oldest;
    struct ct_look *look = CT_ARRAY_AT(*looks, index);
    *look = (struct ct_look){.thread_id = thread_id};
    return look;
}

uint32_t ct_looks_take_sample(struct ct_look **looks, const struct ct_event *event)
{
    const struct ct_sample *sample = event->sample;
    struct ct_look *look = obtain_look(looks, sample->thread_id);
    bool is_outside = !(sample->flags & CT_THREAD_IN_CALL);
    float span = (float)(sample->wall_ns + LOOK_SPAN_NS), kept = LOOK_SPAN_NS / span;
    int64_t busy = is_outside ? MIN(sample->cpu_ns + sample->waiting_for_core_ns, sample->wall_ns) : 0;
    int64_t in_files = is_outside && sample->state == CT_THREAD_FILE_IO ? sample->wall_ns : 0;
    look->busy = look->busy * kept + (float)busy / span;
    look->in_files = look->in_files * kept + (float)in_files / span;

    uint64_t path = is_outside && sample->state != CT_THREAD_RUNNING ? sample->path : 0;
    look->spot = path != 0 && path == look->path ? (uint32_t)(path ^ path >> 32) | 1 : 0;
    look->path = path;
    look->time = event->end;
    return look->spot;
}

enum ct_hang_activity ct_looks_activity(const struct ct_look *looks, int64_t since)
{
    enum ct_hang_activity most = CT_ACTIVITY_UNKNOWN;
    for (const struct ct_look *look = looks; look != looks + arrlen(looks); look++) {
        enum ct_hang_activity activity = look->busy >= BUSY_SHARE ? CT_ACTIVITY_COMPUTING : CT_ACTIVITY_BLOCKED;
        if (look->in_files >= FILE_SHARE)
            activity = look->busy >= STIRRING_SHARE ? CT_ACTIVITY_FILE_IO : CT_ACTIVITY_FILE_WAIT;
        most = look->time > since ? MAX(most, activity) : most;
    }
    return most;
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

int64_t ct_stays_precedent(const struct ct_stays *stays, const struct ct_look *looks, int64_t since)
{
    if (stays == NULL)
        return 0;
    size_t known = 0, new = 0;
    for (const struct ct_look *look = looks; look != looks + arrlen(looks); look++) {
        if (look->time > since && look->spot != 0)
            ++*(has_spot(&stays->spots, look->spot) ? &known : &new);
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
