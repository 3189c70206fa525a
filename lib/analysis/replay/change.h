/* A change is something that one could mend in a job. Its gain is the wall time by which the run would then shorten,
 * found by playing the run again with the change made (see replay.h). */
#pragma once

#include <stddef.h>

#include "lib/base/window.h"

/* A stream that stands still so long waits for something. It is longer than any delay of a launch, and than a few of
 * the slices in which processes share a GPU. */
#define CT_LONG_HOLD_NS 10000000

/* Some processes over some stretches of time, such as steps. Both are stb_ds arrays in rising order, which the caller
 * keeps, and NULL stands for all. The windows do not overlap. */
struct ct_extent {
    const uint32_t *processes;
    const struct ct_window *windows;
};

enum ct_side {
    CT_SIDE_HOST = 1 << 0, /* what threads do between communicating and waiting for the GPU; file I/O too */
    CT_SIDE_GPU = 1 << 1,  /* kernels, copies and memsets that are not communication */
    CT_SIDE_BOTH = CT_SIDE_HOST | CT_SIDE_GPU,
};

/* Work is compared piece by piece: what lies between the same two calls, or the same kernel. So if a rank is slow only
 * in its data loader, only that is shortened. */
enum ct_change_kind {
    /* The work of `subject` comes down to the level of `model`. For a straggler the model is its peers in the same
     * windows. For a slowdown or a stall it is the same processes in other windows. */
    CT_CHANGE_WORK,
    /* The same for the time that transfers take once both ends have come: those of the messages from `subject` to
     * `receivers`, and of the collectives in which both take part. With `in_both_directions`, also the messages back.
     */
    CT_CHANGE_TRANSFERS,
    /* The work of `subject` is shared out evenly among its processes and over its windows. */
    CT_CHANGE_EVEN_WORK,
    /* Transfers take no time. Ranks still wait for each other. */
    CT_CHANGE_IDEAL_NETWORK,
    /* No rank waits for another's work, as if a chain or a pipeline had no bubble. Transfers take as long as they did.
     */
    CT_CHANGE_NO_WAITING,
};

struct ct_change {
    enum ct_change_kind kind;
    enum ct_side sides; /* of work; 0 means both */
    struct ct_extent subject;
    struct ct_extent model; /* what is also in `subject` is left out of it, so zeros mean all the rest */

    /* For CT_CHANGE_EVEN_WORK: an stb_ds array of processes that share their work out only among themselves. */
    const uint32_t *apart;

    const uint32_t *receivers; /* as `processes` */
    bool in_both_directions;
    double bytes_per_second; /* if not 0, transfers come down to this rate, and `model` is not used */

    int64_t gain_ns; /* the answer: 0 or more, or CT_GAIN_UNKNOWN */
};

/* Too many records are missing, too little of the run could be kept, or there is nothing to take as a model. */
#define CT_GAIN_UNKNOWN (-1)

/* Fills in the gain of each change, made alone. Call it in the leading task once the analyzers have finished, with as
 * many changes at once as are known, since they are replayed side by side. Each costs up to some 20 ms. */
struct ct_replay;
void ct_replay_gains(const struct ct_replay *replay, struct ct_change *changes, size_t count);
