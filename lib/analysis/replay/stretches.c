#include "lib/analysis/replay/stretches.h"

#include <sys/param.h>

#include "lib/base/memory.h"

/* An event costs some 200 bytes while it is replayed. */
#define BUDGET(processes) MIN(MAX(64 * (processes), 1U << 18), 1U << 19)

/* There are fewer cells where a process would otherwise get less than this many events in each. */
#define LEAST_EVENTS_IN_CELL 256
#define LEAST_CELLS 4

/* With fewer events of each process than this, the stretches show too little of how the ranks depend on each other. */
#define LEAST_EVENTS 32

struct ct_stretches *ct_stretches_open(struct ct_window window, size_t process_count)
{
    struct ct_stretches *stretches = ct_memory_allocate(1, sizeof *stretches);
    stretches->window = window;
    stretches->budget = BUDGET(process_count);
    stretches->least = LEAST_EVENTS * process_count;
    int64_t ns = MAX(window.end - window.begin, 1), share = (int64_t)(stretches->budget / MAX(process_count, 1));
    int64_t cells = MIN(MAX(share / LEAST_EVENTS_IN_CELL, LEAST_CELLS), CT_CELL_COUNT);
    while (ns >> stretches->shift >= cells)
        stretches->shift++;
    stretches->long_ns = ns / MAX(share / 4, 2) + 1;
    for (size_t cell = 0; cell < CT_CELL_COUNT; cell++)
        stretches->lengths[cell] = INT64_MAX;
    return stretches;
}

void ct_tally_move(struct ct_tally *from, struct ct_tally *into)
{
    for (size_t cell = 0; cell < CT_CELL_COUNT; cell++) {
        if (from->totals[cell] == 0)
            continue;
        into->totals[cell] += from->totals[cell];
        for (size_t i = 0; i < CT_CELL_BUCKETS; i++)
            into->buckets[cell][i] += from->buckets[cell][i];
        from->totals[cell] = 0;
        memset(from->buckets[cell], 0, sizeof from->buckets[cell]);
    }
}

/* Most counts are 0, so each of the others crosses with its place. */
void ct_wire_tally(struct ct_wire *wire, struct ct_tally *tally)
{
    struct count {
        uint32_t cell, bucket; /* the bucket after the last stands for the total */
        uint64_t events;
    } *counts = NULL;
    for (uint32_t cell = 0; !wire->is_read && cell < CT_CELL_COUNT; cell++) {
        for (uint32_t i = 0; tally->totals[cell] > 0 && i <= CT_CELL_BUCKETS; i++) {
            uint64_t events = i < CT_CELL_BUCKETS ? tally->buckets[cell][i] : tally->totals[cell];
            if (events > 0)
                arrput(counts, ((struct count){cell, i, events}));
        }
    }
    CT_WIRE_ARRAY(wire, counts);
    for (size_t i = 0; wire->is_read && i < arrlenu(counts); i++) {
        if (counts[i].bucket < CT_CELL_BUCKETS)
            tally->buckets[counts[i].cell][counts[i].bucket] += (uint32_t)counts[i].events;
        else
            tally->totals[counts[i].cell] += counts[i].events;
    }
    arrfree(counts);
}

/* The most that a cell may keep, when those that need less leave the rest to the others. */
static uint64_t fair_share(const struct ct_stretches *stretches)
{
    for (uint64_t share = 0, last;;) {
        uint64_t left = stretches->budget, hungry = 0;
        for (size_t cell = 0; cell < CT_CELL_COUNT; cell++) {
            bool is_content = stretches->tally.totals[cell] <= share;
            left -= is_content ? stretches->tally.totals[cell] : 0;
            hungry += !is_content;
        }
        if (hungry == 0)
            return stretches->budget;
        last = share;
        share = left / hungry;
        if (share <= last)
            return last;
    }
}

static int64_t bucket_begin(size_t bucket)
{
    return bucket < 32 ? (int64_t)bucket : (int64_t)(16 + bucket % 16) << (bucket / 16 - 1);
}

bool ct_stretches_fit(struct ct_stretches *stretches)
{
    bool gives_up = stretches->budget > 0 && stretches->budget < MIN(stretches->least, ct_stretches_total(stretches));
    if (gives_up)
        stretches->budget = 0;
    uint64_t share = fair_share(stretches);
    for (size_t cell = 0; cell < CT_CELL_COUNT; cell++) {
        uint64_t *kept = &stretches->kept[cell];
        const uint32_t *buckets = stretches->tally.buckets[cell];
        *kept = stretches->tally.totals[cell];
        if (*kept <= share)
            continue;
        size_t bucket = 0;
        for (*kept = 0; *kept + buckets[bucket] <= share; bucket++)
            *kept += buckets[bucket];
        stretches->lengths[cell] = bucket_begin(bucket);
    }
    return gives_up;
}

static uint64_t sum_of_cells(const uint64_t *events)
{
    uint64_t sum = 0;
    for (size_t cell = 0; cell < CT_CELL_COUNT; cell++)
        sum += events[cell];
    return sum;
}

uint64_t ct_stretches_kept(const struct ct_stretches *stretches)
{
    return sum_of_cells(stretches->kept);
}

uint64_t ct_stretches_total(const struct ct_stretches *stretches)
{
    return sum_of_cells(stretches->tally.totals);
}

/* Where a burst begins late in a cell, the stretch may hold only a few calls from before it. Those stand for
 * themselves, and the other stretches make up for the burst. */
void ct_stretches_weigh(const struct ct_stretches *stretches, double weights[CT_CELL_COUNT])
{
    uint64_t least = fair_share(stretches) / 8, spoken_for = 0, left_over = 0;
    uint32_t typical = 0;
    for (size_t cell = 0; cell < CT_CELL_COUNT; cell++) {
        uint64_t total = stretches->tally.totals[cell], kept = stretches->kept[cell];
        if (kept < total && kept > least) {
            typical |= 1U << cell;
            spoken_for += total;
        } else {
            left_over += total - kept;
        }
    }
    for (size_t cell = 0; cell < CT_CELL_COUNT; cell++)
        weights[cell] = typical >> cell & 1 ? (double)stretches->tally.totals[cell] / (double)stretches->kept[cell] *
                                                  (1 + (double)left_over / (double)spoken_for)
                                            : 1;
}

static double covered_share(const struct ct_window *windows, int64_t begin, int64_t ns)
{
    struct ct_window whole = {begin, begin + ns};
    int64_t covered = 0;
    for (size_t i = 0; i < arrlenu(windows); i++)
        covered += ct_window_clamp(whole, windows[i].end) - ct_window_clamp(whole, windows[i].begin);
    return ns > 0 ? (double)covered / (double)ns : 0;
}

double ct_stretches_correction(const struct ct_stretches *stretches, const struct ct_window *windows)
{
    double of_run = 0, of_stretches = 0;
    for (size_t cell = 0; cell < CT_CELL_COUNT; cell++) {
        double events = (double)stretches->tally.totals[cell];
        if (events == 0)
            continue;
        int64_t begin = stretches->window.begin + (int64_t)(cell << stretches->shift);
        int64_t ns = MIN((int64_t)1 << stretches->shift, stretches->window.end - begin);
        of_run += events * covered_share(windows, begin, ns);
        of_stretches += events * covered_share(windows, begin, MIN(stretches->lengths[cell], ns));
    }
    return of_stretches > 0 ? of_run / of_stretches : 0;
}
