/* Under COMMTRACE_KEEP, events go to the numbered files <stem>.1.ctj, <stem>.2.ctj, ..., and the oldest are deleted.
 * Each file but the first begins with a checkpoint, which stands for all that came before it:
 *
 *   CT_BLOCK_CARRIED     a whole chunk. For a thread's stream, the earlier records that later ones depend on: the open
 *                        call and ranges, and the calls behind open requests, unreported GPU work and graphs. They are
 *                        read as they are. For stream 0, the totals of all other earlier records, as notes.
 *   CT_BLOCK_RESUME      no payload. The stream's records count from this chunk and offset on.
 *   CT_BLOCK_CHECKPOINT  struct ct_checkpoint, which ends it. */
#pragma once

#include <stdint.h>

struct ct_checkpoint {
    uint64_t time;
    uint64_t block_count; /* before this one, all of which must be intact */
};

/* The note of a total has this many words that say what was added up, and then the sums. */
#define CT_TOTAL_KEYS 5
#define CT_TOTAL_SUMS 3

/* A function is its key in the journal. An object is the position of its CT_DEFINE_OBJECT among them, from 1, or 0. */
enum ct_total_kind {
    /* function, site; calls, ticks inside them */
    CT_TOTAL_CALLS = 1,
    /* function, site, ct_word_pair(enum ct_op, flags), object, ct_word_pair(peer, 1 if `extra` exceeds the size);
     * operations, count times element size, `extra`. For CT_OP_BLAS the last two are bytes and FLOPs. */
    CT_TOTAL_OPERATIONS = 2,
    /* object, CT_FLAG_CAPTURED for replays; collectives, time of the last one */
    CT_TOTAL_COLLECTIVES = 3,
    /* object, enum ct_op (send or receive), peer, tag, flags that keep messages apart; messages, time of the last */
    CT_TOTAL_MESSAGES = 4,
    /* launching function, site, enum ct_gpu_note, kernel number or direction, graph node; runs, time, bytes.
     * The function is 0 if there is none, or if the time is also in CT_TOTAL_RUNS. For a kernel that only NCCL's plugin
     * timed, the note is CT_NOTE_NCCL_FINISHED and the time is in nanoseconds. */
    CT_TOTAL_GPU = 5,
    /* enum ct_total_doubt; how often */
    CT_TOTAL_DOUBT = 6,
    /* function, site, object, enum ct_total_clock; runs of its operations, their share of their kernels' time */
    CT_TOTAL_RUNS = 7,
};

enum ct_total_clock {
    CT_TOTAL_TICKS,
    CT_TOTAL_NANOSECONDS,
};

enum ct_total_doubt {
    CT_DOUBT_MESSAGES, /* messages were not counted, because their tags were too many */
    CT_DOUBT_CARRIED,  /* records that later ones depend on were too many to carry */
    CT_DOUBT_MEMORY,   /* records were not counted at all */
    CT_DOUBT_REPLAYS,  /* operations were captured whose replays cannot be seen */
    CT_DOUBT_COUNT,
};
