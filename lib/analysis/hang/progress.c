/* Tells a thread that is on its way from one that has stayed too long. */
#include <sys/param.h>

#include "lib/analysis/hang/state.h"
#include "lib/format/checkpoint.h"

/* The few calls that a checkpoint carries tell nothing of what is usual. */
#define LEAST_STAYS_AFTER_CHECKPOINT 8

/* How long finished GPU work may take to reach the journal. A process collects it twice a second. */
#define GPU_DELAY_NS CT_HANG_SECOND

/* A rank that is seen to work, as on a first checkpoint, gets so many times the patience. */
#define BUSY_PATIENCE_FACTOR 30

/* One that seems to spin where it usually makes a short stay gets only so many times, after so many such stays. */
#define SPINNING_PATIENCE_FACTOR 1.75
#define LEAST_STAYS_OF_A_LOOP 3

/* The last samples have yet to come, so this share of the patience is enough for the time in which a rank is idle. */
#define IDLE_PATIENCE_SHARE 0.75

bool ct_hang_works_alone(const struct ct_hang_place *place)
{
    return place->kind == CT_PLACE_OUTSIDE || place->function->library == CT_LIBRARY_CUDA ||
           place->function->library == CT_LIBRARY_CUBLAS;
}

/* Of the threads that wait for no rank, the one that came to its place last; or NULL. The others, such as PyTorch's
 * thread for the backward pass, are idle for as long as that one takes, so their own past says nothing. */
static const struct ct_thread_end *find_worker(const struct ct_process_end *end)
{
    const struct ct_thread_end *worker = NULL;
    for (const struct ct_thread_end *thread = end->threads; thread != end->threads + arrlen(end->threads); thread++) {
        if (thread->libraries != 0 && ct_hang_works_alone(&thread->place) &&
            (worker == NULL || thread->place.since > worker->place.since))
            worker = thread;
    }
    return worker;
}

static bool has_time_to_work(const struct ct_hang_state *state, int64_t duration)
{
    return duration / BUSY_PATIENCE_FACTOR < state->options.patience;
}

/* The stays at the thread's place, with what a checkpoint tells of the pauses before it. When those came is not known.
 */
static struct ct_stays recall_stays(const struct ct_thread_end *thread, int64_t *earlier_pause)
{
    const struct ct_hang_place *place = &thread->place;
    const struct ct_process *process = place->process;
    const struct ct_stays *read = ct_pace_stays_at(&thread->pace, place);
    struct ct_stays stays = read != NULL ? *read : (struct ct_stays){0};
    *earlier_pause = 0;
    for (size_t i = 0; place->kind == CT_PLACE_OUTSIDE && i < process->earlier_pause_count; i++) {
        const struct ct_earlier_pause *pause = &process->earlier_pauses[i];
        if (pause->function != place->function || pause->site != place->site)
            continue;
        if (pause->sign == CT_PAUSE_ANY) {
            *earlier_pause = MAX(*earlier_pause, pause->longest);
        } else if (pause->sign == CT_PAUSE_BUSY) {
            stays.most_busy = MAX(stays.most_busy, pause->longest);
        } else if (pause->longest / 2 > ct_stays_usual(read) && ct_spots_have(&thread->pace.signs.spots, pause->sign)) {
            ct_spots_add(&stays.spots, pause->sign);
            stays.longest_pause = MAX(stays.longest_pause, pause->longest);
        }
    }
    return stays;
}

/* Of a thread that is computing now, and so has been since the last sample. */
static int64_t busy_time_of(const struct ct_thread_end *thread)
{
    const struct ct_signs *signs = &thread->pace.signs;
    int64_t since_sample = signs->worked_until != 0 ? thread->place.process->end - signs->worked_until : 0;
    return MIN(signs->busy_ns + MAX(since_sample, 0), thread->place.duration);
}

bool ct_hang_thread_is_moving(const struct ct_hang_state *state, const struct ct_thread_end *thread)
{
    const struct ct_hang_place *place = &thread->place;
    const struct ct_process_end *end = ct_hang_end_of(state, place->process);
    if (place->duration < state->options.patience)
        return true;
    /* A wait that was long once says nothing of the rank that is waited for now. That rank has its own past. */
    if (!ct_hang_works_alone(place))
        return place->duration / 2 < ct_stays_usual(ct_pace_stays_at(&thread->pace, place));
    if (thread != find_worker(end))
        return false;
    enum ct_hang_activity activity = ct_looks_activity(end->looks, place->since);
    if (activity == CT_ACTIVITY_FILE_IO && has_time_to_work(state, place->duration))
        return true;
    int64_t earlier_pause;
    struct ct_stays stays = recall_stays(thread, &earlier_pause);
    bool may_be_a_repeat =
        stays.count == 0 || (activity == CT_ACTIVITY_COMPUTING ? busy_time_of(thread) / 2 < stays.most_busy
                                                               : activity > CT_ACTIVITY_BLOCKED);
    return place->duration / 2 <
           MAX(ct_stays_precedent(&stays, end->looks, place->since), may_be_a_repeat ? earlier_pause : 0);
}

bool ct_hang_gpu_is_moving(const struct ct_hang_state *state, const struct ct_process *process)
{
    int64_t active = ct_hang_end_of(state, process)->gpu_active;
    return active != 0 && process->end - active < state->options.patience + GPU_DELAY_NS;
}

void ct_hang_describe_progress(const struct ct_hang_state *state, struct ct_hang_rank *rank)
{
    const struct ct_process_end *end = ct_hang_end_of(state, rank->process);
    const struct ct_thread_end *worker = find_worker(end);
    if (worker == NULL || rank->fate == CT_FATE_FROZEN || rank->fate == CT_FATE_EXITED)
        return;
    if (worker->place.kind == CT_PLACE_OUTSIDE)
        rank->activity = ct_looks_activity(end->looks, worker->place.since);
    const struct ct_stays *stays = ct_pace_stays_at(&worker->pace, &worker->place);
    rank->usual = rank->process->kept_from == 0 || (stays != NULL && stays->count >= LEAST_STAYS_AFTER_CHECKPOINT)
                      ? ct_stays_usual(stays)
                      : 0;
}

/* A rank is late, and so either stuck or in a pause. Say that it wrote a checkpoint for 10 s and has now computed for
 * 0.5 s: only that half second speaks for an endless loop, and none of it for a lock. */
static bool looks_stuck(const struct ct_hang_state *state, const struct ct_hang_rank *rank)
{
    const struct ct_process_end *end = rank->process != NULL ? ct_hang_end_of(state, rank->process) : NULL;
    const struct ct_thread_end *worker = end != NULL && rank->fate == CT_FATE_ALIVE ? find_worker(end) : NULL;
    if (worker == NULL || worker->place.kind != CT_PLACE_OUTSIDE)
        return rank->activity <= CT_ACTIVITY_BLOCKED;
    const struct ct_hang_place *place = &worker->place;
    double patience = (double)state->options.patience;
    int64_t earlier_pause;
    struct ct_stays stays = recall_stays(worker, &earlier_pause);
    if (rank->activity == CT_ACTIVITY_COMPUTING) {
        int64_t busy = busy_time_of(worker);
        return stays.count >= LEAST_STAYS_OF_A_LOOP && (double)busy >= SPINNING_PATIENCE_FACTOR * patience &&
               busy / 2 >= stays.most_busy && !ct_looks_roam(end->looks, place->since + ct_stays_usual(&stays));
    }
    /* Without a line to compare, a pause before the checkpoint may be one that is due again. */
    if (rank->activity > CT_ACTIVITY_BLOCKED ||
        (!ct_looks_have_spot(end->looks, place->since) && place->duration / 2 < earlier_pause))
        return false;
    return (double)(place->duration - worker->pace.signs.worked_ns) >= IDLE_PATIENCE_SHARE * patience;
}

bool ct_hang_is_urgent(const struct ct_hang_state *state)
{
    const struct ct_hang *hang = state->hang;
    const struct ct_hang_finding *finding = hang->findings;
    if (finding == NULL || hang->verdict == CT_HANG_RUNNING || (finding->kind == CT_FINDING_KILLED && hang->is_live))
        return false;
    if (!hang->is_live || !has_time_to_work(state, finding->waited))
        return true;
    if (finding->kind != CT_FINDING_LATE)
        return hang->verdict != CT_HANG_UNKNOWN;
    for (size_t i = 0; i < arrlenu(finding->culprits); i++) {
        if (looks_stuck(state, &hang->ranks[finding->culprits[i]]))
            return true;
    }
    return false;
}
