#include "lib/analysis/hang/looks.h"

#include <sys/param.h>

#include "lib/base/array.h"

#define MAX_LOOKS 64
#define LOOK_SPAN_NS 500000000

/* Shares of a thread's time: on a core or waiting for one, and at files. */
#define BUSY_SHARE 0.25F
#define STIRRING_SHARE 0.02F
#define FILE_SHARE 0.1F

bool ct_spots_have(const struct ct_spots *spots, uint32_t spot)
{
    for (size_t i = 0; i < CT_MAX_SPOTS; i++) {
        if (spots->at[i] == spot)
            return true;
    }
    return false;
}

/* The oldest one gives way. */
void ct_spots_add(struct ct_spots *spots, uint32_t spot)
{
    if (spot == 0 || ct_spots_have(spots, spot))
        return;
    memmove(spots->at + 1, spots->at, sizeof spots->at - sizeof spot);
    spots->at[0] = spot;
}

/* With no room, it takes the place of the thread that has not been seen for longest. */
static struct ct_thread_look *obtain_look(struct ct_thread_look **looks, uint32_t thread_id)
{
    size_t oldest = 0;
    for (size_t i = 0; i < arrlenu(*looks); i++) {
        if ((*looks)[i].thread_id == thread_id)
            return &(*looks)[i];
        oldest = (*looks)[i].time < (*looks)[oldest].time ? i : oldest;
    }
    size_t index = arrlenu(*looks) < MAX_LOOKS ? arrlenu(*looks) : oldest;
    struct ct_thread_look *look = CT_ARRAY_AT(*looks, index);
    *look = (struct ct_thread_look){.thread_id = thread_id};
    return look;
}

static void note_running(struct ct_thread_look *look, uint64_t path)
{
    struct ct_running_path *place = look->running;
    for (size_t i = 1; i < CT_LOOP_PATHS && place->path != path; i++)
        place = look->running[i].path == path || look->running[i].time < place->time ? &look->running[i] : place;
    *place = (struct ct_running_path){path, look->time};
}

static enum ct_hang_activity activity_of(float busy, float in_files)
{
    if (in_files >= FILE_SHARE)
        return busy >= STIRRING_SHARE ? CT_ACTIVITY_FILE_IO : CT_ACTIVITY_FILE_WAIT;
    return busy >= BUSY_SHARE ? CT_ACTIVITY_COMPUTING : CT_ACTIVITY_BLOCKED;
}

const struct ct_thread_look *ct_looks_take_sample(struct ct_thread_look **looks, const struct ct_event *event)
{
    const struct ct_sample *sample = event->sample;
    struct ct_thread_look *look = obtain_look(looks, sample->thread_id);
    bool is_outside = !(sample->flags & CT_THREAD_IN_CALL);
    bool is_writing = is_outside && (sample->flags & CT_THREAD_WRITING);
    float span = (float)(sample->wall_ns + LOOK_SPAN_NS), kept = LOOK_SPAN_NS / span,
          wall = (float)MAX(sample->wall_ns, 1);
    int64_t busy = is_outside ? MIN(sample->cpu_ns + sample->waiting_for_core_ns, sample->wall_ns) : 0;
    int64_t in_files = is_writing || (is_outside && sample->state == CT_THREAD_FILE_IO) ? sample->wall_ns : 0;
    look->busy = look->busy * kept + (float)busy / span;
    look->in_files = look->in_files * kept + (float)in_files / span;
    /* The system adds up the wait for a core only when that has ended. */
    bool is_running = is_outside && sample->state == CT_THREAD_RUNNING;
    look->activity = activity_of(is_running ? 1 : (float)busy / wall, (float)in_files / wall);
    look->time = event->end;
    look->wall_ns = sample->wall_ns;

    uint64_t path = is_outside && sample->state != CT_THREAD_RUNNING ? sample->path : 0;
    look->spot = path != 0 && path == look->path ? (uint32_t)(path ^ path >> 32) | 1 : 0;
    look->path = path;
    if (is_running && sample->path != 0)
        note_running(look, sample->path);
    return look;
}

/* Time in which several threads work counts once. */
void ct_signs_take(struct ct_signs *signs, const struct ct_thread_look *look, int64_t since)
{
    ct_spots_add(&signs->spots, look->spot);
    if (look->activity <= CT_ACTIVITY_BLOCKED)
        return;
    int64_t length = MAX(look->time - MAX(look->time - look->wall_ns, MAX(since, signs->worked_until)), 0);
    signs->worked_ns += length;
    signs->busy_ns += look->activity == CT_ACTIVITY_COMPUTING ? length : 0;
    signs->worked_until = MAX(signs->worked_until, look->time);
}

enum ct_hang_activity ct_looks_activity(const struct ct_thread_look *looks, int64_t since)
{
    enum ct_hang_activity most = CT_ACTIVITY_UNKNOWN;
    for (const struct ct_thread_look *look = looks; look != looks + arrlen(looks); look++)
        most = look->time > since ? MAX(most, activity_of(look->busy, look->in_files)) : most;
    return most;
}

bool ct_looks_have_spot(const struct ct_thread_look *looks, int64_t since)
{
    bool has = false;
    for (const struct ct_thread_look *look = looks; look != looks + arrlen(looks); look++)
        has |= look->time > since && look->spot != 0;
    return has;
}

bool ct_looks_roam(const struct ct_thread_look *looks, int64_t since)
{
    for (const struct ct_thread_look *look = looks; look != looks + arrlen(looks); look++) {
        size_t count = 0;
        for (size_t i = 0; i < CT_LOOP_PATHS; i++)
            count += look->running[i].path != 0 && look->running[i].time > since;
        if (count == CT_LOOP_PATHS)
            return true;
    }
    return false;
}
