#include "lib/analysis/slow/followers.h"

#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

#define LEAST_COLUMNS 12

/* The difference of two ranks that vary by themselves has 1.4 times the noise of one. */
#define MOST_NOISE_LEFT 0.6

static double noise_between(const double *work, const double *other, struct ct_columns stretch)
{
    size_t count = ct_columns_count(stretch);
    double *differences = ct_memory_allocate(count, sizeof *differences);
    for (size_t i = 0; i < count; i++)
        differences[i] = work[stretch.first + i] - other[stretch.first + i];
    double noise = ct_noise(differences, count);
    free(differences);
    return noise;
}

static bool lies_elsewhere(const struct ct_draft *draft)
{
    struct ct_explanation own = ct_draft_explain_part(draft, CT_CELL_FOLLOWER);
    struct ct_explanation other = ct_draft_explain_part(draft, CT_CELL_SUBJECT);
    if (own.side != CT_SIDE_HOST)
        return false;
    if (own.work_path != NULL && other.work_path != NULL)
        return strcmp(own.work_path->name, other.work_path->name) != 0;
    return other.side != CT_SIDE_HOST ||
           (own.next_call != NULL && (own.next_call != other.next_call || own.next_path != other.next_path));
}

void ct_followers_find(struct ct_draft *draft, uint32_t chief, struct ct_columns stretch)
{
    const struct ct_grid *grid = draft->grid;
    if (ct_columns_count(stretch) < LEAST_COLUMNS)
        return;
    /* Ups and downs that the model has too prove nothing. */
    const double *work = ct_grid_work(grid, chief);
    double limit = MOST_NOISE_LEFT * MIN(ct_noise(work + stretch.first, ct_columns_count(stretch)),
                                         noise_between(work, grid->levels[grid->groups[chief]], stretch));
    uint32_t *found = NULL;
    for (uint32_t process = 0; process < grid->process_count; process++) {
        if (process != chief && ct_draft_parts(draft, process)[stretch.first] == CT_CELL_SUBJECT &&
            noise_between(work, ct_grid_work(grid, process), stretch) < limit) {
            ct_draft_mark(draft, process, stretch, CT_CELL_FOLLOWER);
            arrput(found, process);
        }
    }
    if (found != NULL && !lies_elsewhere(draft))
        for (size_t i = 0; i < arrlenu(found); i++)
            ct_draft_mark(draft, found[i], stretch, CT_CELL_SUBJECT);
    arrfree(found);
}
