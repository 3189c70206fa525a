/* Any beat that recurs could mark a loop, and cuts the sample into *passes*. The main loop is the finest one that has
 * no loop around it. So the candidates are tried from the commonest down. */
#include "lib/analysis/steps/marker.h"

#include <sys/param.h>

#include "lib/analysis/steps/main_loop.h"
#include "lib/analysis/steps/quantile.h"
#include "lib/base/array.h"
#include "lib/base/memory.h"

#define MOST_TRIALS 256    /* each goes through the sample once */
#define TRIALS_PER_COUNT 4 /* further candidates that are as common are much the same */
#define MATCHING_BEATS 4

/* "H after N" skips those passes of a middle loop in which the outer loop's calls come between the two. Its passes then
 * mostly have those calls, but far from all. */
static bool skips_passes(const struct ct_passes *trial, const struct ct_candidate *candidate)
{
    if (candidate->form != CT_MARKER_AFTER)
        return false;
    size_t skipped = trial->tallies[candidate->other].beats - trial->firing_count;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct ct_token_tally *tally = &trial->tallies[token];
        if (tally->beats == skipped && ct_passes_is_core(trial, token) && tally->passes + 2 < trial->firing_count)
            return true;
    }
    return false;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct ct_candidate *a = left, *b = right;
    int order = ct_array_order(b->count, a->count);
    order = order ? order : ct_array_order(a->first, b->first);
    order = order ? order : ct_array_order(a->form, b->form);
    order = order ? order : ct_array_order(a->token, b->token);
    return order ? order : ct_array_order(a->other, b->other);
}

static void count_candidate(struct ct_map *numbers, struct ct_candidate **candidates, struct ct_candidate seen)
{
    size_t number = ct_map_number(numbers, (struct ct_key){seen.form, ct_word_pair(seen.token, seen.other)});
    if (*candidates == NULL || number == arrlenu(*candidates))
        arrput(*candidates, seen);
    (*candidates)[number].count++;
}

/* The commonest first, and of those the earliest. */
static struct ct_candidate *list_candidates(const struct ct_passes *trial)
{
    struct ct_candidate *seen = NULL, *candidates = NULL;
    struct ct_map numbers = {0};
    uint16_t previous = 0;
    for (uint32_t i = 0; i < arrlenu(trial->sample); previous = trial->sample[i++].token) {
        const struct ct_beat *beat = &trial->sample[i];
        count_candidate(&numbers, &seen, (struct ct_candidate){CT_MARKER_ANY, beat->token, .first = i});
        count_candidate(&numbers, &seen, (struct ct_candidate){CT_MARKER_ANY, beat->sized_token, .first = i});
        count_candidate(&numbers, &seen, (struct ct_candidate){CT_MARKER_AFTER, beat->token, previous, .first = i});
    }
    for (const struct ct_candidate *one = seen; one != seen + arrlenu(seen); one++) {
        if (one->token == 0 || one->count < CT_LEAST_PASSES)
            continue;
        if (one->form == CT_MARKER_ANY) {
            arrput(candidates, *one);
            continue;
        }
        struct ct_candidate any = seen[ct_map_number(&numbers, (struct ct_key){CT_MARKER_ANY, one->token})];
        if (any.count - one->count < CT_LEAST_PASSES)
            continue;
        /* Most of a token's beats mark no other loop than all of them do. */
        if (2 * one->count <= any.count + 1)
            arrput(candidates, *one);
        if (2 * one->count + 1 < any.count)
            continue;
        /* Where the two begin alike, the first that differs is not known. It is only used to break ties. */
        arrput(candidates, ((struct ct_candidate){CT_MARKER_NOT_AFTER, one->token, one->other, any.count - one->count,
                                                  any.first != one->first ? any.first : UINT32_MAX}));
    }
    arrfree(seen);
    ct_map_free(&numbers);
    ct_array_sort(candidates, sizeof *candidates, compare_candidates);
    return candidates;
}

/* Whether most calls of the core come in as many passes as the marker does. */
static bool are_passes_whole(const struct ct_passes *trial)
{
    size_t core = 0, everywhere = 0;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct ct_token_tally *tally = &trial->tallies[token];
        if (trial->beats->tokens[token].parent == 0 && ct_passes_is_core(trial, token)) {
            core++;
            everywhere += tally->passes + (tally->first_burst == 0) >= trial->firing_count;
        }
    }
    return (double)everywhere > CT_CORE_SHARE * (double)core;
}

/* A function may also be called once or twice before the loop, and the first pass may lack one. So the count that
 * most candidates of about this frequency have is the true one. Returns the first candidate with it. */
static size_t settle_count(const struct ct_candidate *candidates, size_t found)
{
    size_t best = found, best_votes = 0;
    for (size_t first = found, end; first < arrlenu(candidates); first = end) {
        if (candidates[first].count + 2 < candidates[found].count)
            break;
        size_t votes = 0;
        for (end = first; end < arrlenu(candidates) && candidates[end].count == candidates[first].count; end++)
            votes += candidates[end].form == CT_MARKER_ANY ? 2 : 1;
        if (votes > best_votes) {
            best = first;
            best_votes = votes;
        }
    }
    return best;
}

/* A loop over neighbours or layers may make the very same call several times in a row. If only every n-th pass follows
 * any work to speak of, n passes are one step. Returns the work that tells the two kinds apart, or 0. */
static float find_least_work(const struct ct_passes *trial)
{
    size_t count = trial->firing_count - 1, idle = 0;
    double *work = ct_memory_allocate(count, sizeof *work);
    for (size_t pass = 0; pass < count; pass++) {
        work[pass] = ct_passes_work_ns(trial, pass);
        idle += work[pass] < CT_NO_WORK_NS;
    }
    double least = ct_quantile(work, count, ((double)idle / (double)count + 1) / 2) / 8;
    double little = ct_quantile(work, count, 0.3);
    struct ct_token_tally busy = {0};
    for (uint32_t pass = 0; pass < count; pass++)
        if (work[pass] >= least)
            ct_token_tally_add(&busy, pass);
    bool is_burst =
        least > 2 * little && little < CT_NO_WORK_NS && busy.bursts >= CT_LEAST_BURSTS &&
        ct_token_tally_is_regular(&busy) &&
        (busy.distance <= CT_LONGEST_FIXED_LOOP || ct_passes_are_back_to_back(trial)) &&
        (busy.distance % CT_ROUND_NUMBER != 0 || busy.distance == CT_ROUND_NUMBER || least > 6.0 * CT_NO_WORK_NS);
    free(work);
    return is_burst ? (float)least : 0;
}

/* The body of the loop may begin with calls that are too common to mark it. They come before the first firing just as
 * before the later ones, whereas the end of the body does not. */
static uint32_t find_lead(const struct ct_passes *trial)
{
    const uint32_t *firings = trial->firings;
    uint32_t lead = 0;
    for (bool is_alike = true; is_alike && lead < MIN(firings[0], CT_MOST_LEAD - 1); lead += is_alike) {
        const struct ct_beat *first = &trial->sample[firings[0] - lead - 1];
        size_t alike = 0;
        for (size_t i = 1; i < trial->firing_count; i++) {
            const struct ct_beat *beat = &trial->sample[firings[i] - lead - 1];
            alike += lead + 1 < firings[i] - firings[i - 1] && beat->token == first->token &&
                     beat->sized_token == first->sized_token;
        }
        is_alike = (double)alike >= 0.9 * (double)(trial->firing_count - 1);
    }
    return lead;
}

/* If the first pass differs from the rest, as when a framework regroups its gradients after it, the lead is too short.
 * Then the run of core beats before the first firing is looked for again after the second. */
static void find_lag(const struct ct_passes *trial, struct ct_marker *marker)
{
    const uint32_t *firings = trial->firings;
    uint32_t start = firings[0], length = firings[2] - firings[1];
    while (start > 0 && ct_passes_is_core(trial, trial->sample[start - 1].token))
        start--;
    if (firings[0] - start < marker->lead + MATCHING_BEATS)
        return;
    for (uint32_t lag = 1; lag + MATCHING_BEATS <= length && marker->lag == 0; lag++) {
        uint32_t alike = 0;
        while (alike < MATCHING_BEATS &&
               trial->sample[start + alike].token == trial->sample[firings[1] + lag + alike].token)
            alike++;
        marker->lag = alike == MATCHING_BEATS ? lag : 0;
    }
    marker->start = start;
    marker->lead = marker->lag == 0 ? marker->lead : 0;
}

static void adopt(struct ct_passes *trial, const struct ct_candidate *candidate, struct ct_marker *marker)
{
    ct_passes_cut(trial, candidate);
    *marker = (struct ct_marker){candidate->form, candidate->token, .other = candidate->other};
    for (size_t token = 1; token < trial->token_count; token++)
        marker->belongings[token] = ct_passes_is_core(trial, token)  ? CT_BELONGS_ALWAYS
                                    : ct_passes_recurs(trial, token) ? CT_BELONGS_AT_TIMES
                                                                     : CT_BELONGS_OUTSIDE;
}

bool ct_marker_choose(const struct ct_beats *beats, const struct ct_beat *sample, struct ct_marker *marker)
{
    struct ct_passes trial = ct_passes_open(beats, sample);
    int64_t longest_span = ct_longest_span(&trial);
    struct ct_candidate *candidates = list_candidates(&trial);
    bool is_found = false;
    for (size_t i = 0, trials = 0; i < arrlenu(candidates) && trials < MOST_TRIALS && !is_found; i++) {
        if (i >= TRIALS_PER_COUNT && candidates[i - TRIALS_PER_COUNT].count == candidates[i].count)
            continue;
        trials++;
        ct_passes_cut(&trial, &candidates[i]);
        is_found = !skips_passes(&trial, &candidates[i]) && ct_is_main_loop(&trial, longest_span);
        if (!is_found)
            continue;
        size_t settled = are_passes_whole(&trial) ? i : settle_count(candidates, i);
        ct_passes_cut(&trial, &candidates[settled]);
        adopt(&trial, &candidates[ct_is_main_loop(&trial, longest_span) ? settled : i], marker);
        marker->lead = find_lead(&trial);
        find_lag(&trial, marker);
        marker->least_work_ns = ct_passes_optimizer_share(&trial) < 0 ? find_least_work(&trial) : 0;
    }
    arrfree(candidates);
    ct_passes_close(&trial);
    return is_found;
}

void ct_marker_impose(const struct ct_beats *beats, const struct ct_beat *sample, uint16_t token,
                      struct ct_marker *marker)
{
    struct ct_passes trial = ct_passes_open(beats, sample);
    adopt(&trial, &(struct ct_candidate){CT_MARKER_ANY, .token = token}, marker);
    ct_passes_close(&trial);
}
