/* The main loop is the finest one that has no loop around it.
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
#include "lib/analysis/steps/main_loop.h"

#include <math.h>
#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/array.h"
#include "lib/base/memory.h"

#define MOST_OUTSIDE_CORE 0.35 /* of the beats */
#define GRADIENT_BYTES 4096    /* and more, as against a loss or a residual */
#define BURST_NS 200000
#define MOST_TUNING_BEATS 3 /* in one timing of a kernel */
#define LEAST_TUNING_ROW 16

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

static double mean_distance(const struct ct_token_tally *tally)
{
    return (double)(tally->last_burst - tally->first_burst) / (tally->bursts - 1);
}

static struct core describe_core(const struct ct_passes *trial)
{
    struct core core = {0};
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct ct_token *known = &trial->beats->tokens[token];
        if (ct_passes_is_core(trial, token)) {
            core.most_reduced = MAX(core.most_reduced, known->reduced);
            core.joins_all |= known->flags & CT_TOKEN_JOINS_ALL;
        }
    }
    return core;
}

/* Molecular dynamics now and then moves atoms between ranks *instead of* its plain exchange, with more kinds of
 * messages. That is a branch within a step, whenever it is taken. */
static bool is_branch(const struct ct_passes *trial, const struct ct_token_tally *outer)
{
    unsigned left_out = 0, added = 0;
    double margin = 2 + 0.1 * outer->passes;
    for (size_t token = 1; token < trial->token_count; token++) {
        if (!(trial->beats->tokens[token].flags & CT_TOKEN_MESSAGE))
            continue;
        double passes = trial->tallies[token].passes, without = (double)trial->firing_count - passes;
        left_out += ct_passes_is_core(trial, token) && without > 1 && fabs(without - outer->passes) <= margin;
        added += ct_passes_recurs(trial, token) && fabs(passes - outer->passes) <= margin;
    }
    return left_out > 0 && added > left_out;
}

/* Whether some calls come right before each run of so many passes, and others right after. */
static bool is_bracketed(const struct ct_passes *trial, uint32_t distance)
{
    bool opens = false, closes = false;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct ct_token_tally *tally = &trial->tallies[token];
        if (ct_passes_recurs(trial, token) && ct_token_tally_is_regular(tally) && tally->distance == distance) {
            opens |= tally->first_burst == 0 && tally->last_burst < trial->firing_count;
            closes |= tally->first_burst == distance;
        }
    }
    return opens && closes;
}

/* A solver's count stays near its mean. What happens by chance comes at any distance, the shortest most often. */
static bool varies_like_a_solver(const struct ct_token_tally *tally)
{
    double mean = mean_distance(tally), variance = tally->squares / (tally->bursts - 1) - mean * mean;
    return tally->divisor % CT_ROUND_NUMBER != 0 && variance < 0.7 * 0.7 * mean * mean &&
           tally->passes <= 1.15 * tally->bursts + 1;
}

/* Whether a token outside the core belongs to a loop around the passes, and is not merely occasional. */
static bool is_loop_around(const struct ct_passes *trial, const struct core *core, size_t token)
{
    const struct ct_token_tally *tally = &trial->tallies[token];
    const struct ct_token *known = &trial->beats->tokens[token];
    if (known->parent != 0) /* Gradients are reduced once a step. Sizes that merely vary come at no fixed distance. */
        return known->reduced >= MAX(GRADIENT_BYTES, core->most_reduced / 4) &&
               (ct_token_tally_is_regular(tally) || !ct_passes_is_core(trial, known->parent));
    if (tally->bursts < CT_LEAST_BURSTS || core->most_reduced >= GRADIENT_BYTES)
        return false;
    if (!ct_token_tally_is_regular(tally))
        return varies_like_a_solver(tally) && !is_branch(trial, tally);

    uint32_t distance = tally->distance;
    if (distance > CT_LONGEST_FIXED_LOOP || is_branch(trial, tally))
        return false;
    if (is_bracketed(trial, distance))
        return true;
    /* An inner loop is run whole, whereas `step % n == 0` may come after any pass. */
    bool is_in_phase = tally->last_burst % distance == 0;
    /* Passes that end with all ranks in agreement are whole steps more likely than others. */
    if (core->joins_all)
        return is_in_phase && distance < 2 * CT_ROUND_NUMBER && distance != CT_ROUND_NUMBER &&
               !(known->flags & CT_TOKEN_OUTPUT);
    return distance % CT_ROUND_NUMBER != 0 ||
           (distance == CT_ROUND_NUMBER && is_in_phase && !(known->flags & CT_TOKEN_OUTPUT));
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
static bool leaves_scraps(const struct ct_passes *trial)
{
    size_t scraps = 0, passes = trial->firing_count - 1;
    for (size_t pass = 0; pass < passes; pass++) {
        uint32_t first = trial->firings[pass], next = first;
        while (next < trial->firings[pass + 1] && trial->sample[next].token == trial->sample[first].token)
            next++;
        scraps += next == trial->firings[pass + 1];
    }
    return scraps > 2 && (double)scraps < (1 - CT_CORE_SHARE) * (double)passes;
}

/* A compiler tunes a kernel K by timing it again and again, with no more than a flush F of the cache in between:
 *
 *     K F K F K F K F K A B C D K A B C D K A B C D
 *
 * Calls would have another path there, but kernels have none. So K marks no steps, whereas A does. Unlike steps of few
 * kernels, timings come in long rows, are far quicker than the passes of the whole body, and take less time in all. */
static bool is_tuned(const struct ct_passes *trial)
{
    if (trial->beats->source != CT_BEATS_OF_KERNELS)
        return false;
    const uint32_t *firings = trial->firings;
    double *timings = NULL, *bodies = NULL, timings_ns = 0, bodies_ns = 0;
    for (size_t pass = 0, row = 0; pass + 1 < trial->firing_count; pass++) {
        double ns = (double)(trial->sample[firings[pass + 1]].begin - trial->sample[firings[pass]].begin);
        bool is_short = firings[pass + 1] - firings[pass] <= MOST_TUNING_BEATS;
        if (is_short && row >= LEAST_TUNING_ROW) {
            arrput(timings, ns);
            timings_ns += ns;
        } else if (!is_short && pass > 0 && row == 0) { /* One alone may be a short step with a checkpoint. */
            arrput(bodies, ns);
            bodies_ns += ns;
        }
        row = is_short ? row + 1 : 0;
    }
    bool is_so =
        timings != NULL && arrlenu(bodies) >= CT_LEAST_PASSES - 1 && timings_ns < bodies_ns &&
        8 * ct_quantile_in_place(timings, arrlenu(timings), 0.5) < ct_quantile_in_place(bodies, arrlenu(bodies), 0.5);
    arrfree(timings);
    arrfree(bodies);
    return is_so;
}

/* A burst of calls with no work between them, in a loop that spends its time elsewhere, however long the burst is. */
static bool is_a_burst(const struct ct_passes *trial)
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
        has_any_outer_call |= ct_passes_recurs(trial, token);
        has_outer_call |= ct_passes_recurs(trial, token) && trial->tallies[token].bursts >= CT_LEAST_BURSTS &&
                          !(trial->beats->tokens[token].flags & CT_TOKEN_OUTPUT);
    }
    if (has_any_outer_call && trial->beats->tokens[trial->sample[firings[0]].token].flags & CT_TOKEN_MESSAGE &&
        ct_passes_are_back_to_back(trial))
        return true;
    /* A job that dies in its first steps shows nothing around the layers of its model. */
    bool is_layers = passes < CT_LONGEST_FIXED_LOOP / 4 && 2 * quick >= passes &&
                     !(trial->beats->tokens[trial->sample[firings[0]].token].flags & CT_TOKEN_COMMUNICATES) &&
                     trial->beats->source == CT_BEATS_OF_CALLS;
    return (is_layers || (has_outer_call && (double)quick > CT_CORE_SHARE * (double)passes)) &&
           3 * quick_ns < trial->sample[firings[passes]].begin - trial->sample[firings[0]].begin;
}

/* A few calls of one function, during the set-up of a job or in the one or two steps before it died, cut out passes
 * that have little in common. With so few, nothing can show itself to be occasional. */
static bool is_accidental(const struct ct_passes *trial)
{
    size_t inside = 0, outside = 0;
    if (trial->firing_count > 2 * CT_LEAST_PASSES)
        return false;
    for (uint32_t i = trial->firings[0]; i < trial->firings[trial->firing_count - 1]; i++) {
        uint16_t token = trial->sample[i].token;
        inside += ct_passes_is_core(trial, token);
        outside += !ct_passes_is_core(trial, token) && !(trial->beats->tokens[token].flags & CT_TOKEN_OUTPUT);
    }
    return outside > 2 * inside;
}

bool ct_is_main_loop(const struct ct_passes *trial, int64_t longest_span)
{
    struct span span = {0};
    for (size_t i = 0; i < trial->firing_count; i++)
        extend(&span, trial->sample[trial->firings[i]].begin);
    if ((span.count > 2 * CT_LEAST_PASSES ? solid_ns(&span) : span.last - span.first) < longest_span / 3)
        return false;
    if (is_tuned(trial))
        return false;
    double optimized = ct_passes_optimizer_share(trial);
    if (optimized >= 0)
        return optimized > CT_CORE_SHARE;

    if (leaves_scraps(trial) || is_a_burst(trial) || is_accidental(trial))
        return false;
    struct core core = describe_core(trial);
    double inside = 0, outside = 0;
    for (size_t token = 1; token < trial->token_count; token++) {
        const struct ct_token *known = &trial->beats->tokens[token];
        if (ct_passes_recurs(trial, token) && is_loop_around(trial, &core, token))
            return false;
        /* Thousands of writes now and then are still one checkpoint, and an evaluation may be as long as the training.
         */
        if (known->parent == 0 && ct_passes_is_core(trial, token))
            inside += trial->tallies[token].beats;
        else if (known->parent == 0 && ct_passes_recurs(trial, token) && !(known->flags & CT_TOKEN_OUTPUT) &&
                 core.most_reduced < GRADIENT_BYTES &&
                 !(core.joins_all && trial->tallies[token].divisor % CT_ROUND_NUMBER == 0))
            outside += trial->tallies[token].beats;
    }
    return outside < MOST_OUTSIDE_CORE * (inside + outside);
}

int64_t ct_longest_span(const struct ct_passes *trial)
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
