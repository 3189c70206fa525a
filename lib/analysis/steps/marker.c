/* Any beat that recurs could mark a loop, and cuts the sample into *passes*. The main loop is the finest one that has
 * no loop around it. So the candidates are tried from the commonest down.
 *
 * Take H for a halo exchange, D for a dot product, R for a reduction and C for a checkpoint:
 *
 *     H D H D H D R   H D H D R   H D H D H D H D R C   H D H D R ...
 *
 * Cut at each H, most passes have H and D, which are the *core*. R comes now and then, after 3, 2, 4 and 2 passes.
 * Nobody schedules output like that, so the passes are those of a solver, and H is refused. Cut at "H, but not after
 * D", the core is H, D and R. Only C is left, and it comes every 25 passes, as people choose for what is occasional.
 *
 * Calls alone cannot always tell ten inner passes from something that is done every tenth step. is_loop_around() lists
 * the evidence that is used. The user can overrule it by naming the step. */
#include "lib/analysis/steps/marker.h"

#include <math.h>
#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/model/blind.h"

#define LEAST_PASSES 3
#define LEAST_BURSTS 5         /* to tell how something is scheduled */
#define MOST_TRIALS 256        /* each goes through the sample once */
#define TRIALS_PER_COUNT 4     /* further candidates that are as common are much the same */
#define CORE_SHARE (2.0 / 3)   /* of the passes */
#define MOST_OUTSIDE_CORE 0.35 /* of the beats */
#define GRADIENT_BYTES 4096    /* and more, as against a loss or a residual */
#define ROUND_NUMBER 5
#define LONGEST_FIXED_LOOP 64
#define MATCHING_BEATS 4
#define BURST_NS 200000
#define NO_WORK_NS 100000
#define BACK_TO_BACK_NS 2000 /* between two calls with nothing but a loop around them */

struct candidate {
    enum ct_marker_form form;
    uint16_t token, other;
    uint32_t count, first; /* `first` is its first place in the sample */
};

/* How one token falls into the passes. Pass 0 is what comes before the first. A *burst* is a run of passes with it. */
struct tally {
    uint32_t beats, passes, last_pass;
    uint32_t bursts, first_burst, last_burst;
    /* Of the distances between bursts: */
    uint32_t distance, repeats, divisor;
    double squares;
};

struct trial {
    const struct ct_beats *beats;
    const struct ct_beat *sample;
    size_t token_count;
    int64_t longest_span;

    /* These describe the newest cut. */
    struct tally *tallies;
    uint32_t *firings; /* places in the sample, with room for all */
    size_t firing_count;
};

/* The time over which something recurs. */
struct span {
    int64_t first, last, gaps[2];
    size_t count;
};

/* What the core does. */
struct core {
    uint64_t most_reduced;
    bool joins_all;
};

static uint32_t common_divisor(uint32_t a, uint32_t b)
{
    while (b != 0) {
        uint32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void count_beat(struct tally *tally, uint32_t pass)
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

static void cut(struct trial *trial, const struct candidate *candidate)
{
    memset(trial->tallies, 0, trial->token_count * sizeof *trial->tallies);
    trial->firing_count = 0;
    uint16_t previous = 0;
    for (uint32_t i = 0; i < arrlenu(trial->sample); i++) {
        const struct ct_beat *beat = &trial->sample[i];
        if (ct_marker_fits(candidate->form, candidate->token, candidate->other, beat, previous))
            trial->firings[trial->firing_count++] = i;
        count_beat(&trial->tallies[beat->token], (uint32_t)trial->firing_count);
        if (beat->sized_token != 0)
            count_beat(&trial->tallies[beat->sized_token], (uint32_t)trial->firing_count);
        previous = beat->token;
    }
}

static bool is_core(const struct trial *trial, size_t token)
{
    return trial->tallies[token].passes > CORE_SHARE * (double)trial->firing_count;
}

static bool recurs(const struct trial *trial, size_t token)
{
    return token != 0 && !is_core(trial, token) && trial->tallies[token].bursts >= LEAST_PASSES;
}

static bool is_regular(const struct tally *tally)
{
    return tally->bursts > 2 && tally->repeats >= 0.6 * (tally->bursts - 2);
}

static double mean_distance(const struct tally *tally)
{
    return (double)(tally->last_burst - tally->first_burst) / (tally->bursts - 1);
}

static struct core describe_core(const struct trial *trial)
{
    struct core core = {0};
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct ct_token *known = &trial->beats->tokens[token];
        if (is_core(trial, token)) {
            core.most_reduced = MAX(core.most_reduced, known->reduced);
            core.joins_all |= known->flags & CT_TOKEN_JOINS_ALL;
        }
    }
    return core;
}

/* The share of the passes in which an optimizer ran; below 0 if there is no telling. */
static double optimizer_share(const struct trial *trial)
{
    const int64_t *times = trial->beats->optimizer_times;
    size_t with = 0, passes = 0, next = 0;
    for (size_t i = 1; i < trial->firing_count && times != NULL; i++) {
        int64_t begin = trial->sample[trial->firings[i - 1]].begin, end = trial->sample[trial->firings[i]].begin;
        /* Kernels may have been lost from some time on. A program may also go on to another loop, which has no say. */
        if (next == arrlenu(times) && (end > trial->beats->optimizer_seen_until || passes >= 2 * LEAST_PASSES))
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
    return with >= LEAST_PASSES - 1 || (with > 0 && passes > 1) ? (double)with / (double)passes : -1;
}

/* Molecular dynamics now and then moves atoms between ranks *instead of* its plain exchange, with more kinds of
 * messages. That is a branch within a step, whenever it is taken. */
static bool is_branch(const struct trial *trial, const struct tally *outer)
{
    unsigned left_out = 0, added = 0;
    double margin = 2 + 0.1 * outer->passes;
    for (size_t token = 1; token < trial->token_count; token++) {
        if (!(trial->beats->tokens[token].flags & CT_TOKEN_MESSAGE))
            continue;
        double passes = trial->tallies[token].passes, without = (double)trial->firing_count - passes;
        left_out += is_core(trial, token) && without > 1 && fabs(without - outer->passes) <= margin;
        added += recurs(trial, token) && fabs(passes - outer->passes) <= margin;
    }
    return left_out > 0 && added > left_out;
}

/* Whether some calls come right before each run of so many passes, and others right after. */
static bool is_bracketed(const struct trial *trial, uint32_t distance)
{
    bool opens = false, closes = false;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct tally *tally = &trial->tallies[token];
        if (recurs(trial, token) && is_regular(tally) && tally->distance == distance) {
            opens |= tally->first_burst == 0 && tally->last_burst < trial->firing_count;
            closes |= tally->first_burst == distance;
        }
    }
    return opens && closes;
}

/* A solver's count stays near its mean. What happens by chance comes at any distance, the shortest most often. */
static bool varies_like_a_solver(const struct tally *tally)
{
    double mean = mean_distance(tally), variance = tally->squares / (tally->bursts - 1) - mean * mean;
    return tally->divisor % ROUND_NUMBER != 0 && variance < 0.7 * 0.7 * mean * mean &&
           tally->passes <= 1.15 * tally->bursts + 1;
}

/* Whether a token outside the core belongs to a loop around the passes, and is not merely occasional. */
static bool is_loop_around(const struct trial *trial, const struct core *core, size_t token)
{
    const struct tally *tally = &trial->tallies[token];
    const struct ct_token *known = &trial->beats->tokens[token];
    if (known->parent != 0) /* Gradients are reduced once a step. Sizes that merely vary come at no fixed distance. */
        return known->reduced >= MAX(GRADIENT_BYTES, core->most_reduced / 4) &&
               (is_regular(tally) || !is_core(trial, known->parent));
    if (tally->bursts < LEAST_BURSTS || core->most_reduced >= GRADIENT_BYTES)
        return false;
    if (!is_regular(tally))
        return varies_like_a_solver(tally) && !is_branch(trial, tally);

    uint32_t distance = tally->distance;
    if (distance > LONGEST_FIXED_LOOP || is_branch(trial, tally))
        return false;
    if (is_bracketed(trial, distance))
        return true;
    /* An inner loop is run whole, whereas `step % n == 0` may come after any pass. */
    bool is_in_phase = tally->last_burst % distance == 0;
    /* Passes that end with all ranks in agreement are whole steps more likely than others. */
    if (core->joins_all)
        return is_in_phase && distance < 2 * ROUND_NUMBER && distance != ROUND_NUMBER &&
               !(known->flags & CT_TOKEN_OUTPUT);
    return distance % ROUND_NUMBER != 0 ||
           (distance == ROUND_NUMBER && is_in_phase && !(known->flags & CT_TOKEN_OUTPUT));
}

static void extend(struct span *span, int64_t time)
{
    if (span->count++ == 0)
        span->first = span->last = time;
    span->gaps[1] = MAX(span->gaps[1], MIN(span->gaps[0], time - span->last));
    span->gaps[0] = MAX(span->gaps[0], time - span->last);
    span->last = time;
}

/* The two longest gaps do not count, so that a few barriers spread over a long start-up make no loop. */
static int64_t solid_ns(const struct span *span)
{
    return span->last - span->first - span->gaps[0] - span->gaps[1];
}

/* A marker that now and then fires twice in a step leaves passes with nothing in them but its own token. */
static bool leaves_scraps(const struct trial *trial)
{
    size_t scraps = 0, passes = trial->firing_count - 1;
    for (size_t pass = 0; pass < passes; pass++) {
        uint32_t first = trial->firings[pass], next = first;
        while (next < trial->firings[pass + 1] && trial->sample[next].token == trial->sample[first].token)
            next++;
        scraps += next == trial->firings[pass + 1];
    }
    return scraps > 2 && (double)scraps < (1 - CORE_SHARE) * (double)passes;
}

/* The time outside of calls from the beginning of a pass to that of the next. */
static double work_in_pass(const struct trial *trial, size_t pass)
{
    double ns = 0;
    for (uint32_t i = trial->firings[pass] + 1; i <= trial->firings[pass + 1]; i++)
        ns += trial->sample[i].pause_ns;
    return ns;
}

/* Thousands of messages in a row may take most of a step. They are still no steps if the work lies between the rows. */
static bool is_back_to_back(const struct trial *trial)
{
    size_t passes = trial->firing_count - 1, idle = 0, busy = 0;
    double idle_ns = 0, busy_ns = 0;
    for (size_t pass = 0; pass < passes; pass++) {
        double ns = work_in_pass(trial, pass);
        bool is_idle = ns < (double)BACK_TO_BACK_NS * (trial->firings[pass + 1] - trial->firings[pass]);
        idle += is_idle;
        busy += ns >= NO_WORK_NS;
        *(is_idle ? &idle_ns : &busy_ns) += ns;
    }
    return (double)idle > 0.9 * (double)passes && busy >= LEAST_PASSES - 1 && idle_ns < busy_ns;
}

/* A burst of calls with no work between them, in a loop that spends its time elsewhere, however long the burst is. */
static bool is_a_burst(const struct trial *trial)
{
    const uint32_t *firings = trial->firings;
    size_t passes = trial->firing_count - 1, quick = 0;
    int64_t quick_ns = 0;
    for (size_t pass = 0; pass < passes; pass++) {
        int64_t ns = trial->sample[firings[pass + 1]].begin - trial->sample[firings[pass]].begin;
        quick += ns < BURST_NS;
        quick_ns += ns < BURST_NS ? ns : 0;
    }
    bool has_outer_call = false, has_any_outer_call = false;
    for (size_t token = 1; token < trial->token_count; token++) {
        has_any_outer_call |= recurs(trial, token);
        has_outer_call |= recurs(trial, token) && trial->tallies[token].bursts >= LEAST_BURSTS &&
                          !(trial->beats->tokens[token].flags & CT_TOKEN_OUTPUT);
    }
    if (has_any_outer_call && trial->beats->tokens[trial->sample[firings[0]].token].flags & CT_TOKEN_MESSAGE &&
        is_back_to_back(trial))
        return true;
    /* A job that dies in its first steps shows nothing around the layers of its model. */
    bool is_layers = passes < LONGEST_FIXED_LOOP / 4 && 2 * quick >= passes &&
                     !(trial->beats->tokens[trial->sample[firings[0]].token].flags & CT_TOKEN_COMMUNICATES) &&
                     trial->beats->source == CT_BEATS_OF_CALLS;
    return (is_layers || (has_outer_call && (double)quick > CORE_SHARE * (double)passes)) &&
           3 * quick_ns < trial->sample[firings[passes]].begin - trial->sample[firings[0]].begin;
}

/* A few calls of one function, during the set-up of a job or in the one or two steps before it died, cut out passes
 * that have little in common. With so few, nothing can show itself to be occasional. */
static bool is_accidental(const struct trial *trial)
{
    size_t inside = 0, outside = 0;
    if (trial->firing_count > 2 * LEAST_PASSES)
        return false;
    for (uint32_t i = trial->firings[0]; i < trial->firings[trial->firing_count - 1]; i++) {
        uint16_t token = trial->sample[i].token;
        inside += is_core(trial, token);
        outside += !is_core(trial, token) && !(trial->beats->tokens[token].flags & CT_TOKEN_OUTPUT);
    }
    return outside > 2 * inside;
}

/* "H after N" skips those passes of a middle loop in which the outer loop's calls come between the two. Its passes then
 * mostly have those calls, but far from all. */
static bool skips_passes(const struct trial *trial, const struct candidate *candidate)
{
    if (candidate->form != CT_MARKER_AFTER)
        return false;
    size_t skipped = trial->tallies[candidate->other].beats - trial->firing_count;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct tally *tally = &trial->tallies[token];
        if (tally->beats == skipped && is_core(trial, token) && tally->passes + 2 < trial->firing_count)
            return true;
    }
    return false;
}

static bool is_main_loop(const struct trial *trial)
{
    struct span span = {0};
    for (size_t i = 0; i < trial->firing_count; i++)
        extend(&span, trial->sample[trial->firings[i]].begin);
    if ((span.count > 2 * LEAST_PASSES ? solid_ns(&span) : span.last - span.first) < trial->longest_span / 3)
        return false;
    double optimized = optimizer_share(trial);
    if (optimized >= 0)
        return optimized > CORE_SHARE;

    if (leaves_scraps(trial) || is_a_burst(trial) || is_accidental(trial))
        return false;
    struct core core = describe_core(trial);
    double inside = 0, outside = 0;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct ct_token *known = &trial->beats->tokens[token];
        if (recurs(trial, token) && is_loop_around(trial, &core, token))
            return false;
        /* Thousands of writes now and then are still one checkpoint, and an evaluation may be as long as the training.
         */
        if (known->parent == 0 && is_core(trial, token))
            inside += trial->tallies[token].beats;
        else if (known->parent == 0 && recurs(trial, token) && !(known->flags & CT_TOKEN_OUTPUT) &&
                 core.most_reduced < GRADIENT_BYTES &&
                 !(core.joins_all && trial->tallies[token].divisor % ROUND_NUMBER == 0))
            outside += trial->tallies[token].beats;
    }
    return outside < MOST_OUTSIDE_CORE * (inside + outside);
}

static int64_t longest_span(const struct trial *trial)
{
    struct span *spans = ct_memory_allocate(trial->token_count, sizeof *spans);
    for (size_t i = 0; i < arrlenu(trial->sample); i++)
        extend(&spans[trial->sample[i].token], trial->sample[i].begin);
    int64_t longest = 0;
    for (size_t token = 1; token < trial->token_count; token++)
        longest = MAX(longest, solid_ns(&spans[token]));
    free(spans);
    return longest;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = ct_array_order(b->count, a->count);
    order = order ? order : ct_array_order(a->first, b->first);
    order = order ? order : ct_array_order(a->form, b->form);
    order = order ? order : ct_array_order(a->token, b->token);
    return order ? order : ct_array_order(a->other, b->other);
}

static void count_candidate(struct ct_map *numbers, struct candidate **candidates, struct candidate seen)
{
    size_t number = ct_map_number(numbers, (struct ct_key){seen.form, ct_word_pair(seen.token, seen.other)});
    if (*candidates == NULL || number == arrlenu(*candidates))
        arrput(*candidates, seen);
    (*candidates)[number].count++;
}

/* The commonest first, and of those the earliest. */
static struct candidate *list_candidates(const struct trial *trial)
{
    struct candidate *seen = NULL, *candidates = NULL;
    struct ct_map numbers = {0};
    uint16_t previous = 0;
    for (uint32_t i = 0; i < arrlenu(trial->sample); previous = trial->sample[i++].token) {
        const struct ct_beat *beat = &trial->sample[i];
        count_candidate(&numbers, &seen, (struct candidate){CT_MARKER_ANY, beat->token, .first = i});
        count_candidate(&numbers, &seen, (struct candidate){CT_MARKER_ANY, beat->sized_token, .first = i});
        count_candidate(&numbers, &seen, (struct candidate){CT_MARKER_AFTER, beat->token, previous, .first = i});
    }
    for (const struct candidate *one = seen; one != seen + arrlenu(seen); one++) {
        if (one->token == 0 || one->count < LEAST_PASSES)
            continue;
        if (one->form == CT_MARKER_ANY) {
            arrput(candidates, *one);
            continue;
        }
        struct candidate any = seen[ct_map_number(&numbers, (struct ct_key){CT_MARKER_ANY, one->token})];
        if (any.count - one->count < LEAST_PASSES)
            continue;
        /* Most of a token's beats mark no other loop than all of them do. */
        if (2 * one->count <= any.count + 1)
            arrput(candidates, *one);
        if (2 * one->count + 1 < any.count)
            continue;
        /* Where the two begin alike, the first that differs is not known. It is only used to break ties. */
        arrput(candidates, ((struct candidate){CT_MARKER_NOT_AFTER, one->token, one->other, any.count - one->count,
                                               any.first != one->first ? any.first : UINT32_MAX}));
    }
    arrfree(seen);
    ct_map_free(&numbers);
    ct_array_sort(candidates, sizeof *candidates, compare_candidates);
    return candidates;
}

/* Whether most calls of the core come in as many passes as the marker does. */
static bool are_passes_whole(const struct trial *trial)
{
    size_t core = 0, everywhere = 0;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct tally *tally = &trial->tallies[token];
        if (trial->beats->tokens[token].parent == 0 && is_core(trial, token)) {
            core++;
            everywhere += tally->passes + (tally->first_burst == 0) >= trial->firing_count;
        }
    }
    return (double)everywhere > CORE_SHARE * (double)core;
}

/* A function may also be called once or twice before the loop, and the first pass may lack one. So the count that
 * most candidates of about this frequency have is the true one. Returns the first candidate with it. */
static size_t settle_count(const struct candidate *candidates, size_t found)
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
static float find_least_work(const struct trial *trial)
{
    size_t count = trial->firing_count - 1, idle = 0;
    double *work = ct_memory_allocate(count, sizeof *work);
    for (size_t pass = 0; pass < count; pass++) {
        work[pass] = work_in_pass(trial, pass);
        idle += work[pass] < NO_WORK_NS;
    }
    double least = ct_quantile(work, count, ((double)idle / (double)count + 1) / 2) / 8;
    double little = ct_quantile(work, count, 0.3);
    struct tally busy = {0};
    for (uint32_t pass = 0; pass < count; pass++)
        if (work[pass] >= least)
            count_beat(&busy, pass);
    bool is_burst = least > 2 * little && little < NO_WORK_NS && busy.bursts >= LEAST_BURSTS && is_regular(&busy) &&
                    (busy.distance <= LONGEST_FIXED_LOOP || is_back_to_back(trial)) &&
                    (busy.distance % ROUND_NUMBER != 0 || busy.distance == ROUND_NUMBER || least > 6.0 * NO_WORK_NS);
    free(work);
    return is_burst ? (float)least : 0;
}

/* The body of the loop may begin with calls that are too common to mark it. They come before the first firing just as
 * before the later ones, whereas the end of the body does not. */
static uint32_t find_lead(const struct trial *trial)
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
static void find_lag(const struct trial *trial, struct ct_marker *marker)
{
    const uint32_t *firings = trial->firings;
    uint32_t start = firings[0], length = firings[2] - firings[1];
    while (start > 0 && is_core(trial, trial->sample[start - 1].token))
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

static void adopt(struct trial *trial, const struct candidate *candidate, struct ct_marker *marker)
{
    cut(trial, candidate);
    *marker = (struct ct_marker){candidate->form, candidate->token, .other = candidate->other};
    for (size_t token = 1; token < trial->token_count; token++)
        marker->belongings[token] = is_core(trial, token)  ? CT_BELONGS_ALWAYS
                                    : recurs(trial, token) ? CT_BELONGS_AT_TIMES
                                                           : CT_BELONGS_OUTSIDE;
}

static struct trial open_trial(const struct ct_beats *beats, const struct ct_beat *sample)
{
    size_t count = arrlenu(beats->tokens);
    return (struct trial){beats, sample, count, .tallies = ct_memory_allocate(count, sizeof(struct tally)),
                          .firings = ct_memory_allocate(arrlenu(sample) + 1, sizeof(uint32_t))};
}

static void close_trial(struct trial *trial)
{
    free(trial->tallies);
    free(trial->firings);
}

bool ct_marker_choose(const struct ct_beats *beats, const struct ct_beat *sample, struct ct_marker *marker)
{
    struct trial trial = open_trial(beats, sample);
    trial.longest_span = longest_span(&trial);
    struct candidate *candidates = list_candidates(&trial);
    bool is_found = false;
    for (size_t i = 0, trials = 0; i < arrlenu(candidates) && trials < MOST_TRIALS && !is_found; i++) {
        if (i >= TRIALS_PER_COUNT && candidates[i - TRIALS_PER_COUNT].count == candidates[i].count)
            continue;
        trials++;
        cut(&trial, &candidates[i]);
        is_found = !skips_passes(&trial, &candidates[i]) && is_main_loop(&trial);
        if (!is_found)
            continue;
        size_t settled = are_passes_whole(&trial) ? i : settle_count(candidates, i);
        cut(&trial, &candidates[settled]);
        adopt(&trial, &candidates[is_main_loop(&trial) ? settled : i], marker);
        marker->lead = find_lead(&trial);
        find_lag(&trial, marker);
        marker->least_work_ns = optimizer_share(&trial) < 0 ? find_least_work(&trial) : 0;
    }
    arrfree(candidates);
    close_trial(&trial);
    return is_found;
}

void ct_marker_impose(const struct ct_beats *beats, const struct ct_beat *sample, uint16_t token,
                      struct ct_marker *marker)
{
    struct trial trial = open_trial(beats, sample);
    adopt(&trial, &(struct candidate){CT_MARKER_ANY, .token = token}, marker);
    close_trial(&trial);
}
