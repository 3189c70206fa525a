/* A checkpoint stands for all records of a process up to some moment, so that a reader can start there. The agent adds
 * checkpoints to <stem>.summary.ctj. In format 1, each numbered file but the first begins with one instead.
 *
 *   CT_BLOCK_SUMMARY     struct ct_summary. Format 1 has none.
 *   CT_BLOCK_CARRIED     a whole chunk. For a thread's stream, the earlier records that later ones depend on: the open
 *                        call and ranges, and the calls behind open requests, unreported GPU work and graphs. They are
 *                        read as they are. For stream 0, the totals of all other earlier records, as notes.
 *   CT_BLOCK_RESUME      no payload. The stream's records count from this chunk and offset on.
 *   CT_BLOCK_CHECKPOINT  struct ct_checkpoint, which ends it. */
#pragma once

#include <stdint.h>

#define CT_SUMMARY_SUFFIX ".summary.ctj"

/* Where a block lies. File 0 is the main one, and the others are the numbered ones. */
struct ct_file_position {
    uint64_t file, offset;
};

struct ct_summary {
    uint64_t length;               /* of the checkpoint's other blocks, which follow */
    struct ct_file_position start; /* no block before this one holds records that are still to be read */
    uint64_t realtime_ns;          /* the date of its moment, by its host's wall clock */
    uint64_t covered_bytes;        /* of all the records that it stands for */
    uint64_t is_inexact;           /* later operations pair less surely than they do after the records themselves */
};

struct ct_checkpoint {
    uint64_t time;
    uint64_t block_count; /* of carried and resume blocks before this one, all of which must be intact */
};

/* The note of a total has this many words that say what was added up, and then the sums. */
#define CT_TOTAL_KEYS 5
#define CT_TOTAL_SUMS 8

/* From CT_TOTAL_AMOUNT on, this one is no sum but the largest value. */
#define CT_TOTAL_LARGEST 0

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

    /* Of the kinds above, format 2 has only CT_TOTAL_DOUBT. */
    /* struct ct_amount_key, and the name as text if it has no function; struct ct_amount_sums */
    CT_TOTAL_AMOUNT = 8,
    /* object, the low word of ct_series_of; time of the last one, operations */
    CT_TOTAL_SERIES = 9,
    /* nothing; 0, the sum of ct_balance_of */
    CT_TOTAL_BALANCE = 10,
    /* function, site, enum ct_pause_sign; the longest time in ns from the end of such a call to the end of its thread's
     * next one */
    CT_TOTAL_PAUSE = 11,
    /* a bit for each enum ct_library of which operations may be missing from the totals; 1 */
    CT_TOTAL_MISSING = 12,
    /* a warning of the resolver as text; 0, how many things it counts, lost records */
    CT_TOTAL_WARNING = 13,
    /* object and series as above, the number that a carried operation gets by counting on from the others; its true one
     */
    CT_TOTAL_NUMBER = 14,
    /* object; 0, how many objects from that one on were freed, and have neither amounts nor series of their own */
    CT_TOTAL_RETIRED = 15,
    /* object; 0, how many freed objects with its members its amounts stand for, itself included */
    CT_TOTAL_HEIR = 16,
};

/* An odd number is the hash of a call path instead, and only the pauses count in which a thread was blocked there. */
enum ct_pause_sign {
    CT_PAUSE_ANY = 0,
    CT_PAUSE_BUSY = 2, /* only the time counts in which the process computed */
};

struct ct_amount_key {
    uint64_t function, site, object;
    uint8_t op, region_kind, library, is_timed;
    int32_t peer;
    uint64_t role; /* enum ct_amount_role */
};

/* Any of them may be below 0, where a carried record adds more than it did among all the others. */
struct ct_amount_sums {
    uint64_t unused;
    uint64_t calls, operations, gpu_runs, host_ns, gpu_ns, bytes, flops;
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
