/* Which stretches of a run are kept for the replay, so that its memory does not grow with the run.
 *
 * The run is cut into cells of equal length, which share a budget of events. A cell that has more than its share keeps
 * only its beginning. With a budget of 100 and cells of 10, 80 and 500 events, the first stays whole and the others
 * keep 45 each. As more events are counted the shares only shrink, so what is kept in the end depends on the counts
 * alone, and not on the order in which they came. */
#pragma once

#include "lib/base/window.h"
#include "lib/team/wire.h"

#define CT_CELL_COUNT 32

/* Offsets within a cell are counted in buckets, 16 for each power of two. */
#define CT_CELL_BUCKETS 960

struct ct_tally {
    uint64_t totals[CT_CELL_COUNT];
    uint32_t buckets[CT_CELL_COUNT][CT_CELL_BUCKETS]; /* of what was in a stretch when it was counted */
};

struct ct_stretches {
    struct ct_window window;
    unsigned shift;  /* a cell is 2^shift ns long */
    uint64_t budget; /* of events */
    uint64_t least;  /* with fewer events, only a whole run can be replayed */
    /* Whatever takes this long is kept wherever it is, so that no stall is missed. There cannot be many such. */
    int64_t long_ns;
    int64_t lengths[CT_CELL_COUNT]; /* of each cell's stretch */
    uint64_t kept[CT_CELL_COUNT];   /* the events in it */
    struct ct_tally tally;
};

/* The result comes from the heap. */
struct ct_stretches *ct_stretches_open(struct ct_window window, size_t process_count);

/* `time` must be in the window. */
CT_INLINE size_t ct_stretches_cell(const struct ct_stretches *stretches, int64_t time)
{
    size_t cell = (size_t)((time - stretches->window.begin) >> stretches->shift);
    return cell < CT_CELL_COUNT ? cell : CT_CELL_COUNT - 1;
}

CT_INLINE int64_t ct_stretches_offset(const struct ct_stretches *stretches, size_t cell, int64_t time)
{
    return time - stretches->window.begin - (int64_t)(cell << stretches->shift);
}

CT_INLINE bool ct_stretches_have(const struct ct_stretches *stretches, int64_t time)
{
    size_t cell = ct_stretches_cell(stretches, time);
    return ct_stretches_offset(stretches, cell, time) < stretches->lengths[cell];
}

/* Counts events in a thread's own tally, and returns whether they are in a stretch. */
CT_INLINE bool ct_stretches_count(const struct ct_stretches *stretches, struct ct_tally *tally, int64_t time,
                                  uint32_t events)
{
    size_t cell = ct_stretches_cell(stretches, time);
    int64_t offset = ct_stretches_offset(stretches, cell, time);
    tally->totals[cell] += events;
    if (offset >= stretches->lengths[cell])
        return false;
    int octave = 59 - __builtin_clzll((uint64_t)offset | 16);
    tally->buckets[cell][16 * octave + (offset >> octave)] += events;
    return true;
}

/* Adds one tally to another, and empties it. */
void ct_tally_move(struct ct_tally *from, struct ct_tally *into);

/* Writes a tally, or adds to it the one that was written. */
void ct_wire_tally(struct ct_wire *wire, struct ct_tally *tally);

/* Shortens the stretches until what `tally` has counted in them fits the budget. If that could not hold `least` events,
 * it becomes 0, and the call that finds this out returns true. */
bool ct_stretches_fit(struct ct_stretches *stretches);

uint64_t ct_stretches_kept(const struct ct_stretches *stretches);
uint64_t ct_stretches_total(const struct ct_stretches *stretches);

/* For how many events of the run each kept one of a cell stands. */
void ct_stretches_weigh(const struct ct_stretches *stretches, double weights[CT_CELL_COUNT]);

/* The share of the run that lies in the windows, over the share of the stretches that does; 0 if none of them does.
 * `windows` is an stb_ds array. */
double ct_stretches_correction(const struct ct_stretches *stretches, const struct ct_window *windows);
