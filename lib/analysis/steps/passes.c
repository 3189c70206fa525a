#include "lib/analysis/steps/passes.h"

#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/model/blind.h"

#define BACK_TO_BACK_NS 2000 /* between two calls with nothing but a loop around them */

static uint32_t common_divisor(uint32_t a, uint32_t b)
{
    while (b != 0) {
        uint32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

struct ct_passes ct_passes_open(const struct ct_beats *beats, const struct ct_beat *sample)
{
    size_t count = arrlenu(beats->tokens);
    return (struct ct_passes){beats, sample, count, .tallies = ct_memory_allocate(count, sizeof(struct ct_token_tally)),
                              .firings = ct_memory_allocate(arrlenu(sample) + 1, sizeof(uint32_t))};
}

void ct_passes_close(struct ct_passes *trial)
{
    free(trial->tallies);
    free(trial->firings);
}

void ct_token_tally_add(struct ct_token_tally *tally, uint32_t pass)
{
    bool is_first = tally->beats++ == 0;
    if (!is_first && pass == tally->last_pass)
        return;
    tally->passes += pass > 0;
    if (is_first) {
        tally->bursts = 1;
        tally->first_burst = tally->last_burst = pass;
    } else if (pass > tally->last_pass + 1) {
        uint32_t distance = pass - tally->last_burst;
        tally->repeats += distance == tally->distance;
        /* The first distance may reach back into the program's set-up. */
        tally->divisor = tally->bursts > 1 ? common_divisor(tally->divisor, distance) : 0;
        tally->squares += (double)distance * distance;
        tally->distance = distance;
        tally->last_burst = pass;
        tally->bursts++;
    }
    tally->last_pass = pass;
}

void ct_passes_cut(struct ct_passes *trial, const struct ct_candidate *candidate)
{
    memset(trial->tallies, 0, trial->token_count * sizeof *trial->tallies);
    trial->firing_count = 0;
    uint16_t previous = 0;
    for (uint32_t i = 0; i < arrlenu(trial->sample); i++) {
        const struct ct_beat *beat = &trial->sample[i];
        if (ct_marker_fits(candidate->form, candidate->token, candidate->other, beat, previous))
            trial->firings[trial->firing_count++] = i;
        ct_token_tally_add(&trial->tallies[beat->token], (uint32_t)trial->firing_count);
        if (beat->sized_token != 0)
            ct_token_tally_add(&trial->tallies[beat->sized_token], (uint32_t)trial->firing_count);
        previous = beat->token;
    }
}

bool ct_passes_is_core(const struct ct_passes *trial, size_t token)
{
    return trial->tallies[token].passes > CT_CORE_SHARE * (double)trial->firing_count;
}

bool ct_passes_recurs(const struct ct_passes *trial, size_t token)
{
    return token != 0 && !ct_passes_is_core(trial, token) && trial->tallies[token].bursts >= CT_LEAST_PASSES;
}

bool ct_token_tally_is_regular(const struct ct_token_tally *tally)
{
    return tally->bursts > 2 && tally->repeats >= 0.6 * (tally->bursts - 2);
}

double ct_passes_work_ns(const struct ct_passes *trial, size_t pass)
{
    double ns = 0;
    for (uint32_t i = trial->firings[pass] + 1; i <= trial->firings[pass + 1]; i++)
        ns += trial->sample[i].pause_ns;
    return ns;
}

bool ct_passes_are_back_to_back(const struct ct_passes *trial)
{
    size_t passes = trial->firing_count - 1, idle = 0, busy = 0;
    double idle_ns = 0, busy_ns = 0;
    for (size_t pass = 0; pass < passes; pass++) {
        double ns = ct_passes_work_ns(trial, pass);
        bool is_idle = ns < (double)BACK_TO_BACK_NS * (trial->firings[pass + 1] - trial->firings[pass]);
        idle += is_idle;
        busy += ns >= CT_NO_WORK_NS;
        *(is_idle ? &idle_ns : &busy_ns) += ns;
    }
    return (double)idle > 0.9 * (double)passes && busy >= CT_LEAST_PASSES - 1 && idle_ns < busy_ns;
}

double ct_passes_optimizer_share(const struct ct_passes *trial)
{
    const int64_t *times = trial->beats->optimizer_times;
    size_t with = 0, passes = 0, next = 0;
    for (size_t i = 1; i < trial->firing_count && times != NULL; i++) {
        int64_t begin = trial->sample[trial->firings[i - 1]].begin, end = trial->sample[trial->firings[i]].begin;
        /* Kernels may have been lost from some time on. A program may also go on to another loop, which has no say. */
        if (next == arrlenu(times) && (end > trial->beats->optimizer_seen_until || passes >= 2 * CT_LEAST_PASSES))
            break;
        bool has_one = false;
        for (; next < arrlenu(times) && times[next] < end; next++)
            has_one |= times[next] >= begin;
        bool is_seen = ct_blind_ns(trial->beats->process, begin, end) == 0;
        with += is_seen && has_one;
        passes += is_seen;
    }
    /* An optimizer that first runs after these passes shows them to be set-up. */
    if (with == 0 && passes > 0 && times[0] > trial->sample[trial->firings[trial->firing_count - 1]].begin)
        return 0;
    return with >= CT_LEAST_PASSES - 1 || (with > 0 && passes > 1) ? (double)with / (double)passes : -1;
}
