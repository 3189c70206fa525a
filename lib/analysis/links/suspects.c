/* Noise only ever adds time, and now and then. A slow link is slow nearly every time, from some moment on. So each slow
 * timing earns a point and each other one loses two, and the stretch with the most points is the link's slow stretch:
 * in "..x...xxx.xxxx." that is from the second x to the last. */
#include "lib/analysis/links/suspects.h"

#include <sys/param.h>

#include "lib/base/link_rule.h"

#define PENALTY 2
#define LEAST_POINTS 4
#define LEAST_POINTS_OF_A_PART 6

/* Ranks that take turns on the cores are slow for long stretches, and by any factor. */
#define STARVED_PENALTY 5
#define STARVED_LEAST_POINTS 6

/* What a link must cost to be worth a finding. A message's time says less than a transfer's. */
#define LEAST_TRANSFER_EXCESS_NS 20e6
#define LEAST_EXCESS_NS 100e6
#define LEAST_SHARE_OF_STRETCH 0.03
#define LEAST_SHARE_OF_RUN 0.005

/* A slow link has a rate. Times whose quartiles are so far apart are more often those of a thread that had no core, and
 * have to cost more. */
#define ERRATIC_SPREAD 2
#define ERRATIC_LEAST_SHARE_OF_RUN 0.05

/* Many things slow all links a little, such as a phase in which more ranks send. */
#define COMMON_FACTOR 2
#define COMMON_LEAST_POINTS 16
#define COMMON_LEAST_SHARE_OF_STRETCH 0.1

struct judge {
    bool is_common; /* timings are compared with their best time, and not with other links */
    int penalty, least_points, least_points_of_a_part;
};

static double reference_of(const struct judge *judge, const struct ct_timing *timing)
{
    return judge->is_common ? timing->best_ns : timing->expected_ns;
}

static int points_of(const struct judge *judge, const struct ct_timing *timing)
{
    if (reference_of(judge, timing) <= 0)
        return 0;
    double factor = (timing->ns - timing->error_ns) / reference_of(judge, timing) / timing->leeway;
    if (judge->is_common ? factor >= COMMON_FACTOR
                         : ct_link_is_slow(factor, 1e9 * timing->load / timing->ns, timing->is_within_host))
        return 1;
    /* A socket's buffer may hide a slow link from one message, but not from the next. */
    return timing->is_too_short && !timing->is_shared && !timing->is_at_sender ? 0 : -judge->penalty;
}

struct stretch {
    size_t first, end;
    int points;
    bool is_a_part;
};

static struct stretch best_stretch(const struct judge *judge, const struct ct_timing *timings, size_t count)
{
    struct stretch best = {0}, open = {0};
    for (size_t i = 0; i < count; i++) {
        int points = points_of(judge, &timings[i]);
        open = open.points > 0 ? (struct stretch){open.first, i + 1, open.points + points, false}
                               : (struct stretch){i, i + 1, points, false};
        best = open.points > best.points ? open : best;
    }
    best.is_a_part = 4 * (best.end - best.first) < 3 * count;
    return best.points >= (best.is_a_part ? judge->least_points_of_a_part : judge->least_points) ? best
                                                                                                 : (struct stretch){0};
}

static int compare_reals(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Adds the slow stretch of some like timings, if they have one. `most` is the excess of the costliest so far. */
static void add_stretch(const struct judge *judge, const struct ct_timing *timings, size_t count,
                        struct ct_suspect *suspect, double *most)
{
    struct stretch stretch = best_stretch(judge, timings, count);
    double before = ct_suspect_excess(suspect), *factors = NULL;
    size_t shared = 0, outlasting = 0;
    for (const struct ct_timing *timing = timings + stretch.first; timing != timings + stretch.end; timing++) {
        if (points_of(judge, timing) <= 0)
            continue;
        suspect->when.begin = suspect->ns > 0 ? MIN(suspect->when.begin, timing->begin) : timing->begin;
        suspect->when.end = suspect->ns > 0 ? MAX(suspect->when.end, timing->end) : timing->end;
        suspect->bytes += timing->weight * timing->bytes;
        suspect->ns += timing->weight * timing->ns;
        suspect->expected_ns += timing->weight * reference_of(judge, timing);
        shared += timing->is_shared;
        outlasting += timing->outlasts_sender;
        arrput(factors, timing->ns / reference_of(judge, timing));
    }
    if (factors != NULL && ct_suspect_excess(suspect) - before > *most) {
        *most = ct_suspect_excess(suspect) - before;
        ct_array_sort(factors, sizeof *factors, compare_reals);
        suspect->factor = factors[arrlenu(factors) / 2];
        suspect->is_erratic = factors[arrlenu(factors) * 3 / 4] > ERRATIC_SPREAD * factors[arrlenu(factors) / 4];
        suspect->example = &timings[stretch.first];
        suspect->is_a_part = stretch.is_a_part;
        suspect->outlasts_sender = 5 * outlasting >= 4 * arrlenu(factors);
        suspect->is_shared = 2 * shared > arrlenu(factors);
    }
    arrfree(factors);
}

static void add_stretches(const struct judge *judge, const struct ct_timing *timings, size_t count,
                          struct ct_suspect *suspect)
{
    double most = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && timings[end].likeness == timings[first].likeness)
            end++;
        add_stretch(judge, timings + first, end - first, suspect, &most);
    }
}

static bool matters(const struct ct_suspect *suspect, double excess, double share_of_stretch, int64_t run_ns)
{
    return suspect->example != NULL &&
           excess >= (suspect->method == CT_BY_TRANSFERS ? LEAST_TRANSFER_EXCESS_NS : LEAST_EXCESS_NS) &&
           excess >= share_of_stretch * (double)(suspect->when.end - suspect->when.begin) &&
           excess >= (suspect->is_erratic ? ERRATIC_LEAST_SHARE_OF_RUN : LEAST_SHARE_OF_RUN) * (double)run_ns;
}

static bool is_starved(const struct ct_timing *timing, const struct ct_suspect_context *context)
{
    if (timing->method == CT_BY_COLLECTIVES)
        return timing->needs_cores && context->is_starved[timing->process];
    return timing->needs_cores && (context->is_starved[timing->from] || context->is_starved[timing->to]);
}

static struct ct_suspect suspect_of(const struct ct_timing *timing)
{
    return (struct ct_suspect){timing->from,           timing->to,      timing->method, timing->is_at_sender,
                               timing->is_within_host, .is_slow = false};
}

int ct_suspect_compare(const void *left, const void *right)
{
    const struct ct_suspect *a = left, *b = right;
    int order = ct_array_order(a->method, b->method);
    order = order ? order : ct_array_order(a->from, b->from);
    order = order ? order : ct_array_order(a->to, b->to);
    return order ? order : ct_array_order(a->is_at_sender, b->is_at_sender);
}

static int compare_links(const struct ct_timing *a, const struct ct_timing *b)
{
    const struct ct_suspect first = suspect_of(a), second = suspect_of(b);
    return ct_suspect_compare(&first, &second);
}

static int compare_in_time(const void *left, const void *right)
{
    const struct ct_timing *a = left, *b = right;
    int order = ct_array_order((int64_t)a->likeness, (int64_t)b->likeness);
    order = order ? order : ct_array_order(a->begin, b->begin);
    order = order ? order : compare_links(a, b);
    return order ? order : compare_reals(&a->bytes, &b->bytes);
}

static int compare_by_link(const void *left, const void *right)
{
    int order = compare_links(left, right);
    return order ? order : compare_in_time(left, right);
}

struct ct_suspect *ct_suspects_find(struct ct_timing *timings, const struct ct_suspect_context *context)
{
    static const struct judge usual = {false, PENALTY, LEAST_POINTS, LEAST_POINTS_OF_A_PART};
    static const struct judge starved = {false, STARVED_PENALTY, STARVED_LEAST_POINTS, 2 * STARVED_LEAST_POINTS};
    struct ct_suspect *suspects = NULL;
    ct_array_sort(timings, sizeof *timings, compare_by_link);
    for (size_t first = 0, end = 0; first < arrlenu(timings); first = end) {
        while (end < arrlenu(timings) && compare_links(&timings[end], &timings[first]) == 0)
            end++;
        struct ct_suspect suspect = suspect_of(&timings[first]);
        add_stretches(is_starved(&timings[first], context) ? &starved : &usual, timings + first, end - first, &suspect);
        suspect.is_slow = matters(&suspect, ct_suspect_excess(&suspect), LEAST_SHARE_OF_STRETCH, context->run_ns);
        arrput(suspects, suspect);
    }
    return suspects;
}

bool ct_suspects_find_common(const struct ct_timing *timings, const struct ct_suspect *suspects,
                             const struct ct_suspect_context *context, struct ct_suspect *all)
{
    static const struct judge judge = {true, PENALTY, COMMON_LEAST_POINTS, COMMON_LEAST_POINTS};
    struct ct_timing *chosen = NULL;
    size_t link_count = 0;
    for (size_t i = 0, link = 0, counted = SIZE_MAX; i < arrlenu(timings); i++) {
        link += i > 0 && compare_links(&timings[i], &timings[i - 1]) != 0;
        if (suspects[link].is_slow || timings[i].method == CT_BY_COLLECTIVES || timings[i].is_within_host ||
            timings[i].is_at_sender || is_starved(&timings[i], context))
            continue;
        link_count += link != counted;
        counted = link;
        arrput(chosen, timings[i]);
    }
    ct_array_sort(chosen, sizeof *chosen, compare_in_time);
    *all = (struct ct_suspect){0};
    add_stretches(&judge, chosen, arrlenu(chosen), all);
    if (all->example != NULL) {
        all->method = all->example->method;
        all->example = bsearch(all->example, timings, arrlenu(timings), sizeof *timings, compare_by_link);
    }
    arrfree(chosen);
    all->is_slow = link_count > 0 && matters(all, ct_suspect_excess(all) / (double)link_count,
                                             COMMON_LEAST_SHARE_OF_STRETCH, context->run_ns);
    return all->is_slow;
}
