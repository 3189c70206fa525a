/* A step is taken to begin when the last call of the one before is done, so that its *run-up*, the work before its
 * first call, belongs to it. Two things can show that the program's loop begins elsewhere. Take w for work, H for the
 * first call of a step, R for its last, and | for the cuts:
 *
 *     w H R | w H R | w F H R | w H R          F, a call on a file, comes after the run-up and not before it.
 *     w H R | w H R c c c c | w H R            A sample finds c at a line below those of both calls.
 */
#include "lib/analysis/steps/follower.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/symbols/site.h"

#define KNOWS_USUAL 3 /* after so many steps */
#define LEAST_RUN_UP_NS 100000
#define LEAST_TAIL_NS 20000000

struct follower {
    struct ct_marker marker;
    struct ct_cutter *cutter;
    const struct ct_beats *beats;
    struct ct_beat first; /* with which the first step began */
    struct ct_beat recent[CT_MOST_LEAD];
    uint64_t beat_count, firings;
    uint64_t fired_at, beats_before; /* the count at the last firing, and the beats of the step before that */
    uint64_t due;                    /* for a marker with a lag: the count from which the next step begins, or 0 */
    uint16_t previous;
    float work_ns;
    int64_t end; /* of the open step, so far */

    struct ct_beat interlude; /* the first of the latest run of beats that most steps lack */
    uint64_t interlude_end;   /* the count at its last */
    int64_t run_ups[3];       /* of the open step, and of those before it */
    struct ct_beat opening;   /* of the open step */
    uint16_t closing;         /* the token of the beat before that */
};

/* Whether the two paths part within one function, and the first goes on from a later line of it. */
static bool is_below(const struct ct_site *path, const struct ct_site *other)
{
    for (size_t depth = 1; depth <= MIN(path->frame_count, other->frame_count); depth++) {
        const struct ct_frame *a = &path->frames[path->frame_count - depth];
        const struct ct_frame *b = &other->frames[other->frame_count - depth];
        if (a->key != b->key)
            return a->line > b->line && b->line > 0 && strcmp(a->function, b->function) == 0 &&
                   strcmp(a->file, b->file) == 0;
    }
    return false;
}

/* Whether the run-up of the open step was seen at the end of the loop's body, and elsewhere only in its last quarter.
 * Fetching data from the GPU, as a checkpoint does, also ends a step. */
static bool began_with_a_tail(const struct follower *follower)
{
    const struct ct_beats *beats = follower->beats;
    const struct ct_site *calls[2] = {0};
    int64_t late = follower->opening.begin - follower->run_ups[0] / 4 - follower->run_ups[1];
    bool is_seen = false;
    for (size_t i = arrlenu(beats->glimpses); i-- > 0 && beats->glimpses[i].time > follower->opening.after;) {
        if (beats->glimpses[i].time > follower->opening.begin)
            continue;
        if (beats->glimpses[i].path == 0)
            return true;
        if (calls[0] == NULL) {
            calls[0] = ct_site_find(beats->trace, beats->process, beats->tokens[follower->opening.token].site);
            calls[1] = ct_site_find(beats->trace, beats->process, beats->tokens[follower->closing].site);
        }
        const struct ct_site *path = ct_site_find(beats->trace, beats->process, beats->glimpses[i].path);
        if (is_below(path, calls[0]) && is_below(path, calls[1]))
            is_seen = true;
        else if (beats->glimpses[i].time < late && path->frame_count > 0)
            return false;
    }
    return is_seen;
}

/* Only a run-up that stands alone is given back to the step before. If several in a row were, and one of them had no
 * sample, two would fall into one step. */
static void give_tail_back(struct follower *follower, int64_t next_run_up)
{
    const int64_t *run_ups = follower->run_ups;
    int64_t usual = MAX(MAX(run_ups[1], run_ups[2]), next_run_up);
    if (run_ups[0] > 2 * usual + LEAST_TAIL_NS && began_with_a_tail(follower))
        ct_cutter_postpone(follower->cutter, follower->opening.begin - run_ups[1]);
}

static void begin_step(struct follower *follower)
{
    uint64_t before = follower->beat_count - 1 - follower->marker.lead;
    const struct ct_beat *beat = &follower->recent[before % CT_MOST_LEAD], *interlude = &follower->interlude;
    int64_t usual = follower->run_ups[0];
    if (follower->firings >= KNOWS_USUAL && follower->interlude_end == before && usual >= LEAST_RUN_UP_NS &&
        beat->begin - beat->after < usual / 4 && interlude->begin - interlude->after >= usual / 2)
        beat = interlude;
    int64_t run_up = MAX(beat->begin - beat->after, 0);

    if (follower->firings++ == 0)
        follower->first = *beat;
    /* No call shows where the set-up ends, so the first step gets no more of a run-up than the second has. */
    if (follower->firings == 2)
        ct_cutter_cut(follower->cutter, MAX(follower->first.after, follower->first.begin - run_up));
    if (follower->firings > KNOWS_USUAL)
        give_tail_back(follower, run_up);
    if (follower->firings >= 2)
        ct_cutter_cut(follower->cutter, beat->after);

    follower->run_ups[2] = follower->run_ups[1];
    follower->run_ups[1] = follower->run_ups[0];
    follower->run_ups[0] = follower->firings > 1 ? run_up : 0;
    follower->opening = *beat;
    follower->closing = follower->recent[(before + CT_MOST_LEAD - 1) % CT_MOST_LEAD].token;
    follower->beats_before = follower->beat_count - follower->fired_at;
    follower->fired_at = follower->beat_count;
}

CT_INLINE void follow(struct follower *follower, const struct ct_beat *beat)
{
    const struct ct_marker *marker = &follower->marker;
    follower->recent[follower->beat_count++ % CT_MOST_LEAD] = *beat;
    if (marker->belongings[follower->previous] != CT_BELONGS_OUTSIDE)
        follower->end = beat->after;
    if (CT_UNLIKELY(marker->belongings[beat->token] != CT_BELONGS_ALWAYS)) {
        if (follower->interlude_end + 1 != follower->beat_count)
            follower->interlude = *beat;
        follower->interlude_end = follower->beat_count;
    }
    follower->work_ns += beat->pause_ns;
    if (CT_UNLIKELY(marker->lag != 0) && follower->beat_count == marker->start + 1)
        follower->due = follower->beat_count;
    if (CT_UNLIKELY(follower->due != 0) && follower->beat_count >= follower->due &&
        marker->belongings[beat->token] != CT_BELONGS_OUTSIDE) {
        begin_step(follower);
        follower->due = 0;
    }
    if (ct_marker_fits(marker->form, marker->token, marker->other, beat, follower->previous)) {
        if (marker->lag != 0)
            follower->due = follower->beat_count + marker->lag;
        else if (follower->firings == 0 || follower->work_ns >= marker->least_work_ns)
            begin_step(follower);
        follower->work_ns = 0;
    }
    follower->previous = beat->token;
}

struct ct_window ct_follower_run(const struct ct_marker *marker, const struct ct_beat *sample, struct ct_beats *beats,
                                 bool has_more, struct ct_cutter *cutter)
{
    struct follower *follower = ct_memory_allocate(1, sizeof *follower);
    follower->marker = *marker;
    follower->cutter = cutter;
    follower->beats = beats;
    for (size_t i = 0; i < arrlenu(sample); i++)
        follow(follower, &sample[i]);
    for (struct ct_beat beat; has_more && ct_beats_next(beats, &beat);)
        follow(follower, &beat);
    int64_t end = marker->belongings[follower->previous] != CT_BELONGS_OUTSIDE ? beats->done : follower->end;
    /* A job that hangs or still runs has not finished its last step. */
    uint64_t beats_now = follower->beat_count - follower->fired_at + 1 + marker->lead;
    bool is_finished = marker->lag != 0
                           ? follower->due != 0
                           : beats->process->state == CT_PROCESS_EXITED || beats_now >= follower->beats_before;
    if (follower->firings > KNOWS_USUAL && is_finished)
        give_tail_back(follower, 0);
    if (follower->firings > 1 && is_finished)
        ct_cutter_cut(cutter, end);
    struct ct_window looping = {follower->first.begin, end};

    /* A host that seldom waits for its GPU runs ahead, and its calls do not tell when a step is done. */
    int64_t step_ns = (end - looping.begin) / (int64_t)MAX(follower->firings, 1);
    if (cutter->steps.rows != NULL && beats->source == CT_BEATS_OF_CALLS && beats->longest_queue_ns > step_ns / 2 &&
        beats->synchronizations < follower->firings)
        ct_cutter_follow_gpu(cutter, beats->trace, beats->process);
    free(follower);
    return looping;
}
