/* Says of each timing how long the like takes on other links.
 *
 * A link's level is its median. The expected time is that of the typical other link, over the whole run or just then,
 * whichever is longer: so a moment in which everything is slow accuses nobody. Sizes in one class differ by up to two
 * times, and it is not known whether the time goes with the size. So both are tried, and again the longer counts. */
#include <sys/param.h>

#include "lib/analysis/links/timings.h"
#include "lib/base/link_rule.h"

/* A moment has about so many timings of each link. */
#define MOMENT_PER_LINK 8

struct level {
    uint64_t link;
    double ns, ns_per_byte;
};

/* All are stb_ds arrays. */
struct levels {
    struct level *by_link;
    double *ns, *ns_per_byte; /* in rising order */
};

static int compare_reals(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static int compare_links(const void *left, const void *right)
{
    return ct_array_order((int64_t)((const struct level *)left)->link, (int64_t)((const struct level *)right)->link);
}

static int compare_levels(const void *left, const void *right)
{
    const struct level *a = left, *b = right;
    int order = compare_links(a, b);
    order = order ? order : compare_reals(&a->ns_per_byte, &b->ns_per_byte);
    return order ? order : compare_reals(&a->ns, &b->ns);
}

/* A clock that is off lengthens the messages to its host and shortens those from it. A timing is judged without its
 * error, which leaves only the shortening. That could make a sound link seem 1.5 times as slow as this one only if the
 * error is over a third of the time, so only that much is added. */
static struct level level_of(const struct ct_timing *timing)
{
    double ns = timing->ns + MAX(timing->error_ns - timing->ns / 3, 0);
    return (struct level){ct_word_pair(timing->to, timing->from), ns, ns / timing->load};
}

static struct levels find_levels(const struct ct_timing *timings, size_t count)
{
    struct level *all = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!timings[i].is_too_short)
            arrput(all, level_of(&timings[i]));
    }
    ct_array_sort(all, sizeof *all, compare_levels);
    struct levels levels = {0};
    for (size_t first = 0, end = 0; first < arrlenu(all); first = end) {
        while (end < arrlenu(all) && all[end].link == all[first].link)
            end++;
        struct level median = all[(first + end) / 2];
        arrput(levels.by_link, median);
        arrput(levels.ns, median.ns);
        arrput(levels.ns_per_byte, median.ns_per_byte);
    }
    arrfree(all);
    ct_array_sort(levels.ns, sizeof(double), compare_reals);
    ct_array_sort(levels.ns_per_byte, sizeof(double), compare_reals);
    return levels;
}

static void free_levels(struct levels *levels)
{
    arrfree(levels->by_link);
    arrfree(levels->ns);
    arrfree(levels->ns_per_byte);
}

/* `own`, unless it is NULL, is one of the values and is left out. 0 if there is no other. */
static double typical(const double *sorted, const double *own)
{
    size_t count = arrlenu(sorted) - (own != NULL);
    if (sorted == NULL || count == 0)
        return 0;
    size_t position = ct_link_typical(count);
    return sorted[position + (own != NULL && *own <= sorted[position])];
}

static double time_at(struct level level, const struct ct_timing *timing)
{
    return MAX(level.ns, level.ns_per_byte * timing->load);
}

/* Returns the typical level of all the links, and in `link_count` their number. */
static struct level expect(struct ct_timing *timings, size_t count, size_t *link_count)
{
    struct levels levels = find_levels(timings, count);
    *link_count = arrlenu(levels.by_link);
    for (size_t i = 0; levels.by_link != NULL && i < count; i++) {
        const struct level key = level_of(&timings[i]);
        const struct level *own = bsearch(&key, levels.by_link, *link_count, sizeof key, compare_links);
        const struct level others = {0, typical(levels.ns, own ? &own->ns : NULL),
                                     typical(levels.ns_per_byte, own ? &own->ns_per_byte : NULL)};
        timings[i].expected_ns = MAX(timings[i].expected_ns, time_at(others, &timings[i]));
    }
    const struct level all = {0, typical(levels.ns, NULL), typical(levels.ns_per_byte, NULL)};
    free_levels(&levels);
    return all;
}

static size_t count_measures(const struct ct_timing *timings, size_t count)
{
    size_t measures = 0;
    for (size_t i = 0; i < count; i++)
        measures += !timings[i].is_too_short;
    return measures;
}

static void compare_class(struct ct_timing *timings, size_t count)
{
    size_t link_count = 0, unused = 0;
    struct level best = expect(timings, count, &link_count);
    size_t moments = link_count > 0 ? count_measures(timings, count) / (MOMENT_PER_LINK * link_count) : 0;
    for (size_t i = 0; moments > 1 && i < moments; i++) {
        size_t first = count * i / moments, end = count * (i + 1) / moments;
        struct level level = expect(timings + first, end - first, &unused);
        if (level.ns > 0 && level.ns_per_byte < best.ns_per_byte &&
            count_measures(timings + first, end - first) >= MOMENT_PER_LINK / 2 * link_count)
            best = level;
    }
    for (size_t i = 0; i < count; i++)
        timings[i].best_ns = time_at(best, &timings[i]);
}

static int compare_timings(const void *left, const void *right)
{
    const struct ct_timing *a = left, *b = right;
    int order = ct_array_order((int64_t)a->likeness, (int64_t)b->likeness);
    order = order ? order : ct_array_order(a->begin, b->begin);
    order = order ? order : ct_array_order(a->from, b->from);
    order = order ? order : ct_array_order(a->to, b->to);
    order = order ? order : ct_array_order(a->is_at_sender, b->is_at_sender);
    return order ? order : compare_reals(&a->bytes, &b->bytes);
}

void ct_timings_compare(struct ct_timing *timings)
{
    ct_array_sort(timings, sizeof *timings, compare_timings);
    for (size_t first = 0, end = 0; first < arrlenu(timings); first = end) {
        while (end < arrlenu(timings) && timings[end].likeness == timings[first].likeness)
            end++;
        compare_class(timings + first, end - first);
    }
}
