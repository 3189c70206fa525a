/* Tells a thread that is on its way from one that has stayed too long. */
#include <sys/param.h>

#include "lib/analysis/hang/state.h"

/* The few calls that a checkpoint carries tell nothing of what is usual. */
#define LEAST_STAYS_AFTER_CHECKPOINT 8

/* How long finished GPU work may take to reach the journal. */
#define GPU_DELAY_NS (2 * CT_HANG_SECOND)

/* A rank that is seen to work, as on a first checkpoint, gets so many times the patience. */
#define BUSY_PATIENCE_FACTOR 30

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

/* Of the time before a checkpoint, only the longest pause after each call is known. */
static int64_t find_earlier_pause(const struct ct_hang_place *place)
{
    const struct ct_process *process = place->process;
    int64_t longest = 0;
    for (size_t i = 0; place->kind == CT_PLACE_OUTSIDE && i < process->earlier_pause_count; i++) {
        const struct ct_earlier_pause *pause = &process->earlier_pauses[i];
        if (pause->function == place->function && pause->site == place->site)
            longest = MAX(longest, pause->longest);
    }
    return longest;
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
    const struct ct_stays *stays = ct_pace_stays_at(&thread->pace, place);
    bool may_be_a_repeat = stays == NULL || stays->count == 0 || activity > CT_ACTIVITY_BLOCKED;
    return place->duration / 2 <
           MAX(ct_stays_precedent(stays, end->looks, place->since), may_be_a_repeat ? find_earlier_pause(place) : 0);
}

bool ct_hang_may_repeat_skipped_pause(const struct ct_hang *hang)
{
    const struct ct_hang_finding *finding = hang->findings;
    return finding != NULL && finding->kind == CT_FINDING_LATE && finding->cause != NULL &&
           finding->cause->duration / 2 < find_earlier_pause(finding->cause);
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
        if (hang->ranks[finding->culprits[i]].activity <= CT_ACTIVITY_BLOCKED)
            return true;
    }
    return false;
}
