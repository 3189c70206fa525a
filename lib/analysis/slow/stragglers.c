/* A straggler has more work than the median of its peers, in step after step.
 *
 * How much more is not known beforehand, so there is a ladder of thresholds, each twice the one before. On each rung a
 * step is a *hit* or not, and the stretch with the most hits is set against chance, which is how often the median rank
 * has a hit. Ten hits in a row mean much where that rank has none in a hundred steps, and nothing where it has thirty.
 */
#include <math.h>
#include <sys/param.h>

#include "lib/analysis/slow/draft.h"
#include "lib/analysis/slow/followers.h"
#include "lib/analysis/slow/onset.h"
#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

#define RUNGS 12
#define LOWEST_RUNG 0.04    /* of a quick step */
#define LEAST_HITS 4        /* or one less, if they are the newest steps and far above the noise */
#define LEAST_HIT_RATE 0.22 /* a loader with four workers that cannot keep up is late in every fourth step */
#define SURPRISE 5          /* chance would give such a stretch in one run of e^5 */
#define LEAST_SHARE 0.07    /* of the steps in the stretch */
#define LEAST_RUN_SHARE 0.02
#define MOST_FINDINGS 16
#define LEAST_MATCHED 2
#define ALIKE 0.75        /* of the chief's lateness */
#define HIDDEN_SHARE 0.15 /* of the steps' time, for a rank that nobody waits for yet */

/* A machine that is merely busy does as much to one rank for a while. */
#define CONTENTION_SHARE 0.25

struct lateness {
    uint32_t process;
    struct ct_columns stretch;
    double excess, total; /* in one step, and in all */
};

struct search {
    struct ct_grid *grid;
    double rungs[RUNGS];
    double (*chances)[RUNGS]; /* by group: the hits of its median rank */
    double *excess;           /* by column, of the process at hand */
    bool *is_done;            /* by process */
};

/* While a rank stalls, the others go on to do the next step's work. It is then behind in that step too, but no slower.
 */
static void find_excess(struct search *search, uint32_t process, uint32_t group)
{
    const struct ct_grid *grid = search->grid;
    for (size_t column = 0; column < grid->column_count; column++)
        search->excess[column] = ct_grid_work(grid, process)[column] - grid->levels[group][column];
    for (size_t column = grid->steady.end; column-- > grid->steady.first + 1;)
        if (search->excess[column - 1] > 4 * grid->lengths[column] &&
            grid->levels[group][column] < grid->levels[group][column - 1] / 2)
            search->excess[column] = MIN(search->excess[column], 0);
}

static size_t count_hits(const double *excess, struct ct_columns columns, double threshold)
{
    size_t hits = 0;
    for (size_t column = columns.first; column < columns.end; column++)
        hits += excess[column] > threshold;
    return hits;
}

static void find_chances(struct search *search, uint32_t group)
{
    const uint32_t *peers = search->grid->peers[group];
    size_t count = arrlenu(peers);
    double *hits = ct_memory_allocate(count * RUNGS, sizeof *hits);
    for (size_t i = 0; i < count; i++) {
        find_excess(search, peers[i], group);
        for (size_t rung = 0; rung < RUNGS; rung++)
            hits[rung * count + i] = (double)count_hits(search->excess, search->grid->steady, search->rungs[rung]);
    }
    for (size_t rung = 0; rung < RUNGS; rung++)
        search->chances[group][rung] = ct_quantile_in_place(&hits[rung * count], count, 0.5);
    free(hits);
}

/* The stretch with the greatest sum, where a hit counts 1 and any other step costs `miss`. */
static struct ct_columns best_stretch(const struct search *search, double threshold, double miss)
{
    struct ct_columns steady = search->grid->steady, best = {0}, open = {steady.first, steady.first};
    double best_sum = 0, sum = 0;
    while (open.end < steady.end) {
        sum += search->excess[open.end++] > threshold ? 1 : -miss;
        if (sum > best_sum) {
            best = open;
            best_sum = sum;
        } else if (sum <= 0) {
            open.first = open.end;
            sum = 0;
        }
    }
    return best;
}

/* A first stretch tells the rate of hits. With that, the ends are set where the likelihood against chance is greatest.
 * Returns an empty stretch unless that likelihood is beyond doubt. */
static struct ct_columns find_stretch(const struct search *search, double threshold, double typical_hits)
{
    const struct ct_grid *grid = search->grid;
    double columns = (double)ct_columns_count(grid->steady), chance = (typical_hits + 0.5) / (columns + 1);
    double least_rate = MAX(LEAST_HIT_RATE, MIN(2 * chance, (1 + chance) / 2));
    struct ct_columns stretch = best_stretch(search, threshold, least_rate / (1 - least_rate));
    if (ct_columns_count(stretch) == 0)
        return stretch;
    double rate = MIN((double)count_hits(search->excess, stretch, threshold) / (double)ct_columns_count(stretch), 0.97);
    if (rate <= chance)
        return (struct ct_columns){0};
    double hit = log(rate / chance), miss = log((1 - chance) / (1 - rate));
    stretch = best_stretch(search, threshold, miss / hit);

    double hits = (double)count_hits(search->excess, stretch, threshold), length = (double)ct_columns_count(stretch);
    bool is_newest =
        stretch.end == grid->steady.end && hits == length && typical_hits == 0 && threshold >= search->rungs[3];
    bool is_clear = hits >= LEAST_HITS - is_newest && hits > 2 * typical_hits &&
                    hits * hit - (length - hits) * miss >= log(columns * grid->process_count) + SURPRISE;
    return is_clear ? stretch : (struct ct_columns){0};
}

/* A stretch reaches the end of the run unless the steps that are left show that it does not. */
static struct ct_columns reach_the_ends(const struct search *search, struct ct_columns stretch, double threshold)
{
    struct ct_columns steady = search->grid->steady;
    size_t hits = count_hits(search->excess, stretch, threshold);
    size_t spacing = ct_columns_count(stretch) / MAX(hits, 1);
    size_t slack = spacing + 1 + ct_columns_count(stretch) / 50;
    return (struct ct_columns){stretch.first - steady.first <= slack ? steady.first : stretch.first,
                               steady.end - stretch.end <= slack ? steady.end : stretch.end};
}

/* One stall in a stretch should not pass for lateness in all of its steps. */
static double usual_excess(const struct search *search, struct ct_columns stretch)
{
    double limit = 2 * ct_grid_quantile(search->excess, stretch, 0.9), sum = 0;
    for (size_t column = stretch.first; column < stretch.end; column++)
        sum += MIN(search->excess[column], limit) * search->grid->steps[column];
    return sum / ct_grid_steps(search->grid, stretch);
}

/* Whether a higher rung's stretch leaves only noise out of a lower one's. It then has nearly all of the `most` lateness
 * that any has, or the other steps are hardly late. Steps that are late by twice their length are never noise. */
static bool is_core_of(const struct search *search, const struct lateness *narrow, const struct lateness *wide,
                       double most)
{
    double steps = ct_grid_steps(search->grid, wide->stretch) - ct_grid_steps(search->grid, narrow->stretch);
    double rest = wide->total - narrow->total;
    if (steps > 0 && rest > steps * 2 * search->rungs[0] / LOWEST_RUNG)
        return false;
    return narrow->total > 0.9 * most || (narrow->total > wide->total / 2 && rest < steps * narrow->excess / 8);
}

/* Of the rungs that show nearly all of the lateness, the highest has the least noise in it. */
static struct lateness find_lateness(struct search *search, uint32_t process)
{
    const struct ct_grid *grid = search->grid;
    uint32_t group = grid->groups[process];
    struct lateness best = {.process = process};
    double most = 0;
    find_excess(search, process, group);
    for (size_t rung = 0; rung < RUNGS; rung++) {
        struct ct_columns stretch = find_stretch(search, search->rungs[rung], search->chances[group][rung]);
        if (ct_columns_count(stretch) == 0)
            continue;
        stretch = reach_the_ends(search, stretch, search->rungs[rung]);
        double excess = usual_excess(search, stretch), total = excess * ct_grid_steps(grid, stretch);
        bool matters = total >= LEAST_SHARE * ct_grid_sum(grid, grid->lengths, stretch) &&
                       total >= MAX(CT_LEAST_LOSS, LEAST_RUN_SHARE * grid->steady_ns);
        struct lateness found = {process, stretch, excess, total};
        if (matters && is_core_of(search, &found, &best, most) &&
            (most == 0 || search->rungs[rung] < 0.7 * excess || total > most))
            best = found;
        most = matters ? MAX(most, total) : most;
    }
    struct ct_columns onset = most == 0 ? ct_onset_find(grid, process, search->excess) : (struct ct_columns){0};
    if (ct_columns_count(onset) > 0) {
        double excess = usual_excess(search, onset);
        return (struct lateness){process, onset, excess, excess * ct_grid_steps(grid, onset)};
    }
    return best;
}

/* Ranks that are late together are one finding. Returns false if they are only the top of a slope, which is an
 * imbalance: 10, 10, 20, 50 has two stragglers, and 5, 15, 25, 35 has none. */
static bool gather_fellows(struct search *search, const struct lateness *all, const struct lateness *chief,
                           struct ct_draft *draft)
{
    const struct ct_grid *grid = search->grid;
    uint32_t group = grid->groups[chief->process];
    const uint32_t *peers = grid->peers[group];
    double *others = NULL, least_late = chief->excess;
    for (size_t i = 0; i < arrlenu(peers); i++) {
        const struct lateness *own = &all[peers[i]];
        find_excess(search, peers[i], group);
        double excess = usual_excess(search, chief->stretch);
        double shared =
            (double)MIN(own->stretch.end, chief->stretch.end) - (double)MAX(own->stretch.first, chief->stretch.first);
        double both =
            (double)(MAX(own->stretch.end, chief->stretch.end) - MIN(own->stretch.first, chief->stretch.first));
        bool is_fellow = own == chief || (own->total > 0 && shared >= 0.7 * both && excess >= chief->excess / 4);
        if (is_fellow) {
            ct_draft_mark(draft, peers[i], chief->stretch, CT_CELL_SUBJECT);
            least_late = MIN(least_late, excess);
        } else if (own->total == 0 || shared <= 0) {
            /* The samples of a rank that was mended still show its fault. */
            if (!grid->is_straggler[peers[i]] || arrlenu(peers) == 2)
                ct_draft_mark(draft, peers[i], chief->stretch, CT_CELL_MODEL);
            arrput(others, excess);
        }
    }
    size_t count = arrlenu(others);
    ct_array_sort(others, sizeof *others, ct_quantile_compare);
    double spread = count > 0 ? others[count - 1 - count / 20] - ct_quantile(others, count, 0.1) : 0;
    bool stands_apart = others != NULL && (spread <= least_late / 2 || spread <= chief->excess / 4);
    arrfree(others);
    return stands_apart;
}

static bool is_sure(struct ct_explanation explanation)
{
    return explanation.cause != CT_CAUSE_UNKNOWN && explanation.cause != CT_CAUSE_CPU_CONTENTION &&
           !explanation.may_be_scheduling && !explanation.is_crowded;
}

/* Fellows that are clearly less late than the chief, and for another cause, are left for a finding of their own. */
static void part_by_cause(const struct lateness *all, const struct lateness *chief, struct ct_draft *draft)
{
    uint32_t *lesser = NULL;
    for (uint32_t process = 0; process < draft->grid->process_count; process++) {
        if (ct_draft_parts(draft, process)[chief->stretch.first] == CT_CELL_SUBJECT &&
            all[process].excess < ALIKE * chief->excess) {
            ct_draft_mark(draft, process, chief->stretch, CT_CELL_OTHER);
            arrput(lesser, process);
        }
    }
    if (lesser == NULL)
        return;
    struct ct_explanation own = ct_draft_explain_part(draft, CT_CELL_OTHER);
    bool differs = is_sure(own) && own.cause != ct_draft_explain_part(draft, CT_CELL_SUBJECT).cause;
    for (size_t i = 0; i < arrlenu(lesser); i++)
        ct_draft_mark(draft, lesser[i], chief->stretch, differs ? CT_CELL_IGNORED : CT_CELL_SUBJECT);
    arrfree(lesser);
}

/* Late ranks come down to the work of the others in the same column, in order of their own. So if all ranks vary from
 * step to step, they still do afterwards, and that imbalance can be found. */
static void find_mended_work(const struct ct_draft *draft, uint32_t group, size_t column, double *mended)
{
    const struct ct_grid *grid = draft->grid;
    struct late {
        double work;
        uint32_t process;
    } *late = NULL;
    double *models = NULL;
    for (uint32_t process = 0; process < grid->process_count; process++) {
        enum ct_cell_part part = ct_draft_parts(draft, process)[column];
        mended[process] = ct_grid_work(grid, process)[column];
        if (part == CT_CELL_MODEL)
            arrput(models, mended[process]);
        else if (part != CT_CELL_IGNORED)
            arrput(late, ((struct late){mended[process], process}));
    }
    ct_array_sort(late, sizeof *late, ct_quantile_compare);
    ct_array_sort(models, sizeof *models, ct_quantile_compare);
    for (size_t i = 0; i < arrlenu(late); i++) {
        double level = arrlenu(late) < LEAST_MATCHED || arrlenu(models) < LEAST_MATCHED
                           ? grid->levels[group][column]
                           : models[(2 * i + 1) * arrlenu(models) / (2 * arrlenu(late))];
        mended[late[i].process] = MIN(late[i].work, level);
    }
    arrfree(late);
    arrfree(models);
}

/* Returns the time that it saves. Without `for_good`, the grid stays as it is. */
static double mend(struct ct_draft *draft, uint32_t group, struct ct_columns stretch, bool for_good)
{
    struct ct_grid *grid = draft->grid;
    double *mended = ct_memory_allocate(grid->process_count, sizeof *mended), gain = 0;
    for (size_t column = stretch.first; column < stretch.end; column++) {
        double most = ct_grid_most_work(grid, column), most_after = 0;
        find_mended_work(draft, group, column, mended);
        for (uint32_t process = 0; process < grid->process_count; process++) {
            most_after = MAX(most_after, mended[process]);
            if (for_good)
                ct_grid_work(grid, process)[column] = mended[process];
        }
        grid->lengths[column] -= for_good ? most - most_after : 0;
        gain += (most - most_after) * grid->steps[column];
    }
    free(mended);
    return gain;
}

/* What holds from the first steady step on most likely held in the warm-up too. */
static struct ct_columns include_warm_up(struct search *search, const struct lateness *chief, struct ct_draft *draft)
{
    const struct ct_grid *grid = search->grid;
    find_excess(search, chief->process, grid->groups[chief->process]);
    if (chief->stretch.first > grid->steady.first || search->excess[CT_COLUMN_WARM_UP] < chief->excess / 4)
        return chief->stretch;
    for (uint32_t process = 0; process < grid->process_count; process++)
        ct_draft_parts(draft, process)[CT_COLUMN_WARM_UP] = ct_draft_parts(draft, process)[chief->stretch.first];
    return (struct ct_columns){CT_COLUMN_WARM_UP, chief->stretch.end};
}

static bool is_late(const struct ct_draft *draft, uint32_t process, struct ct_columns stretch)
{
    enum ct_cell_part part = ct_draft_parts(draft, process)[stretch.first];
    return part == CT_CELL_SUBJECT || part == CT_CELL_FOLLOWER;
}

/* The mean of the late ranks, in one step. If half of the ranks are late and all vary, the median rank of a step is the
 * slowest of the others, so it counts from what those usually have. */
static double find_loss(struct search *search, const struct ct_draft *draft, const struct lateness *chief)
{
    uint32_t group = search->grid->groups[chief->process];
    const uint32_t *peers = search->grid->peers[group];
    double sum = 0, count = 0, *models = NULL;
    for (size_t i = 0; i < arrlenu(peers); i++) {
        find_excess(search, peers[i], group);
        enum ct_cell_part part = ct_draft_parts(draft, peers[i])[chief->stretch.first];
        if (part == CT_CELL_SUBJECT) {
            sum += usual_excess(search, chief->stretch);
            count++;
        } else if (part == CT_CELL_MODEL) {
            arrput(models, ct_grid_quantile(search->excess, chief->stretch, 0.5));
        }
    }
    double usual = ct_quantile_in_place(models, arrlenu(models), 0.5);
    arrfree(models);
    return sum / MAX(count, 1) - MIN(usual, 0);
}

/* Nobody waits for a rank while another is later still. */
static bool is_hidden(const struct ct_grid *grid, const struct lateness *late)
{
    return ct_grid_sum(grid, grid->measured_lengths, late->stretch) - ct_grid_sum(grid, grid->lengths, late->stretch) >
           late->total / 4;
}

static void judge(struct search *search, const struct lateness *all, const struct lateness *chief)
{
    struct ct_grid *grid = search->grid;
    struct ct_draft draft = ct_draft_open(grid, CT_FINDING_STRAGGLER);
    bool stands_apart = gather_fellows(search, all, chief, &draft);
    bool is_awaited = ct_draft_caused_ns(&draft) >= chief->total / 4 || ct_grid_has_guesses(grid, chief->stretch);
    bool is_real = stands_apart && (is_awaited || is_hidden(grid, chief));
    if (is_real) {
        ct_followers_find(&draft, chief->process, chief->stretch);
        part_by_cause(all, chief, &draft);
        ct_draft_explain(&draft);
        bool is_scheduling = draft.finding.cause == CT_CAUSE_CPU_CONTENTION ||
                             (draft.finding.cause == CT_CAUSE_UNKNOWN && draft.explanation.may_be_scheduling);
        double gain = mend(&draft, grid->groups[chief->process], chief->stretch, false);
        is_real = !is_scheduling || gain >= MAX(CONTENTION_SHARE * grid->steady_ns, CT_LONG_DELAY / 2) ||
                  gain >= MAX(CONTENTION_SHARE * ct_grid_sum(grid, grid->lengths, chief->stretch), 4 * CT_LONG_DELAY);
        is_real &= !draft.explanation.is_crowded || gain >= MIN(CT_CROWDED_SHARE * grid->steady_ns, 4 * CT_LONG_DELAY);
        is_real &= is_awaited || (is_sure(draft.explanation) && gain >= HIDDEN_SHARE * grid->steady_ns);
    }
    if (!is_real) {
        for (uint32_t process = 0; process < grid->process_count; process++)
            search->is_done[process] |= is_late(&draft, process, chief->stretch);
        ct_draft_discard(&draft);
        return;
    }
    for (uint32_t process = 0; process < grid->process_count; process++)
        grid->is_straggler[process] |= is_late(&draft, process, chief->stretch) &&
                                       2 * ct_columns_count(chief->stretch) > ct_columns_count(grid->steady);
    ct_draft_set_stretch(&draft, chief->stretch);
    draft.slowness.lost_ns = (int64_t)find_loss(search, &draft, chief);
    struct ct_columns stretch = include_warm_up(search, chief, &draft);
    int64_t gain_ns = (int64_t)mend(&draft, grid->groups[chief->process], stretch, true);
    *(is_awaited ? &draft.finding.gain_ns : &draft.slowness.hidden_ns) = gain_ns;
    ct_draft_publish(&draft);
}

void ct_stragglers_find(struct ct_grid *grid)
{
    struct search search = {grid, .chances = ct_memory_allocate(arrlenu(grid->peers), sizeof *search.chances),
                            .excess = ct_memory_allocate(grid->column_count, sizeof(double)),
                            .is_done = ct_memory_allocate(grid->process_count, sizeof(bool))};
    for (size_t rung = 0; rung < RUNGS; rung++)
        search.rungs[rung] = ldexp(LOWEST_RUNG * ct_grid_quantile(grid->lengths, grid->steady, 0.25), (int)rung);
    for (uint32_t group = 0; group < arrlenu(grid->peers); group++)
        find_chances(&search, group);

    struct lateness *all = ct_memory_allocate(grid->process_count, sizeof *all);
    for (unsigned round = 0; round < MOST_FINDINGS; round++) {
        const struct lateness *chief = all;
        for (uint32_t process = 0; process < grid->process_count; process++) {
            if (round == 0 || all[process].total > 0)
                all[process] = search.is_done[process] ? (struct lateness){0} : find_lateness(&search, process);
            chief = all[process].total > chief->total ? &all[process] : chief;
        }
        if (chief->total == 0)
            break;
        judge(&search, all, chief);
    }
    free(all);
    free(search.chances);
    free(search.excess);
    free(search.is_done);
}
