#include "lib/agent/slowest.h"

#include <sys/param.h>

#include "lib/agent/task.h"
#include "lib/analysis/steps/steps.h"
#include "lib/base/array.h"
#include "lib/model/state.h"
#include "lib/summary/wishes.h"

#define SECOND_NS 1000000000LL

/* The search begins when a journal has used one part in so many of its limit. */
#define PARTS_OF_LIMIT 8

/* A stretch is about three seconds long. If the limit holds less than this, they would add too much to it. */
#define LEAST_KEPT_SECONDS 24

/* A slow step takes so many times the median, and so much longer. */
#define SLOW_FACTOR 2
#define LEAST_EXCESS_NS (SECOND_NS / 10)

#define STEPS_AROUND_SLOW_ONE 3
#define STEPS_FOR_MEDIAN 32
#define PARTS_OF_A_CORE 20

static struct {
    struct ct_wish wishes[CT_SPARED_STEPS];
    uint64_t read_from, examined_until; /* dates */
    uint64_t rest_until_ns;
} search;

static bool is_worth_it(struct ct_ward **wards)
{
    bool is_filling = false;
    for (ptrdiff_t i = 0; i < arrlen(wards); i++) {
        const struct ct_upkeep *upkeep = &wards[i]->spool.header->upkeep;
        double used = (double)upkeep->written_bytes / (double)MAX(upkeep->keep_bytes, 1);
        if (used * LEAST_KEPT_SECONDS * SECOND_NS > (double)(ct_clock_monotonic_ns() - wards[i]->opened_at_ns))
            return false;
        is_filling |= used * PARTS_OF_LIMIT >= 1;
    }
    return is_filling;
}

static const struct ct_ward *find_first_rank(struct ct_ward **wards)
{
    for (ptrdiff_t i = 0; i < arrlen(wards); i++) {
        struct ct_trace *trace = wards[i]->is_rank_known ? NULL : ct_trace_open_for_summary(wards[i]->stem, UINT64_MAX);
        if (trace != NULL) {
            wards[i]->is_first_rank = ct_trace_info(trace)->processes->rank == 0;
            wards[i]->is_rank_known = true;
            ct_trace_close(trace);
        }
        if (wards[i]->is_first_rank)
            return wards[i];
    }
    return NULL;
}

/* The last step may still get longer, so it is left for the next time. */
static void examine(const char *folder, uint64_t zero, const struct ct_steps *steps, uint64_t until_ns)
{
    int64_t margin = STEPS_AROUND_SLOW_ONE * steps->median_ns;
    for (size_t i = steps->warm_up_rows; i + 1 < arrlenu(steps->rows); i++) {
        const struct ct_step_row *row = &steps->rows[i];
        int64_t excess = row->ns - (int64_t)row->steps * steps->median_ns;
        uint64_t begin = zero + (uint64_t)row->begin, end = begin + (uint64_t)row->ns;
        struct ct_wish wish = ct_wish_of(begin - (uint64_t)margin, end + (uint64_t)margin, excess);
        if (wish.end * SECOND_NS > until_ns)
            return;
        if (begin + (uint64_t)row->ns / 2 <= search.examined_until)
            continue;
        search.examined_until = end;
        search.read_from = MAX(search.read_from, end - MIN(end, STEPS_FOR_MEDIAN * (uint64_t)steps->median_ns));
        if (excess >= MAX((SLOW_FACTOR - 1) * steps->median_ns, LEAST_EXCESS_NS) &&
            !ct_wishes_join(search.wishes, CT_SPARED_STEPS, ct_wish_of(begin, end, excess)))
            ct_wishes_add(folder, search.wishes, CT_SPARED_STEPS, wish);
    }
}

void ct_slowest_steps_wish(struct ct_ward **wards, uint64_t until_ns)
{
    uint64_t cpu_before = ct_task_own_cpu_ns();
    const struct ct_ward *ward =
        ct_clock_monotonic_ns() >= search.rest_until_ns && is_worth_it(wards) ? find_first_rank(wards) : NULL;
    struct ct_trace *trace = ward != NULL ? ct_trace_open_for_summary(ward->stem, search.read_from) : NULL;
    if (trace == NULL)
        return;
    const struct ct_trace_info *info = ct_trace_info(trace);
    int64_t kept_from = info->processes->kept_from;
    struct ct_steps steps;
    char folder[PATH_MAX];
    ct_steps_find(trace,
                  &(struct ct_step_choice){.last = UINT64_MAX,
                                           .window = {kept_from > 0 ? kept_from : INT64_MIN, INT64_MAX},
                                           .steps_before = kept_from > 0},
                  &steps);
    ct_ward_run_folder(ward, folder);
    if (!ward->spool.header->is_closed)
        examine(folder, info->realtime_ns, &steps, until_ns);
    ct_steps_free(&steps);
    ct_trace_close(trace);
    search.rest_until_ns = ct_clock_monotonic_ns() + PARTS_OF_A_CORE * (ct_task_own_cpu_ns() - cpu_before);
}
