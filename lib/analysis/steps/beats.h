/* Reads one process as a series of *beats*: the calls whose repetition shows the program's loops. Beats of one
 * function, call path and communicator have the same *token*. Waits, polls, copies and synchronization are no beats,
 * since their number varies by chance. */
#pragma once

#include "lib/base/map.h"
#include "lib/model/event.h"

/* Beats beyond so many tokens share token 0, which marks nothing. */
#define CT_MOST_TOKENS 4096

/* The range with which commtrace_begin_step() marks a step. */
#define CT_STEP_RANGE "commtrace step"

enum ct_token_flag {
    CT_TOKEN_COMMUNICATES = 1 << 0,
    CT_TOKEN_MESSAGE = 1 << 1,
    CT_TOKEN_JOINS_ALL = 1 << 2, /* a collective of all ranks */
    CT_TOKEN_OUTPUT = 1 << 3,    /* a barrier, a gather or file I/O, of which a checkpoint is made */
};

/* A reduction has a second token, for its size. That tells the buckets of a gradient apart. */
struct ct_token {
    uint32_t flags;   /* enum ct_token_flag */
    uint16_t parent;  /* of a token for a size: the one for any size; else 0 */
    uint64_t reduced; /* of a token for a size: the bytes */
    uint64_t site;
};

struct ct_beat {
    uint16_t token, sized_token; /* the second is 0 if there is none */
    float pause_ns;              /* outside of calls, since the beat before */
    int64_t begin;
    /* When the beat before was done: the end of its call, or of the waits and the first synchronization after it. */
    int64_t after;
};

enum ct_beat_source {
    CT_BEATS_OF_CALLS,
    CT_BEATS_OF_KERNELS, /* for a program that makes few calls, as when it replays CUDA graphs */
};

/* Where the program was well after a beat, by a sample of its main thread or by a wait for the GPU. */
struct ct_glimpse {
    int64_t time;
    uint64_t path; /* or 0, for a large copy from the GPU */
};

struct ct_beats {
    struct ct_token *tokens;      /* an stb_ds array */
    int64_t *optimizer_times;     /* an stb_ds array: when the first kernels of an optimizer were launched */
    int64_t done;                 /* the `after` of the next beat */
    int64_t optimizer_seen_until; /* when the last kernel was launched that would be among them, if it were one */
    struct ct_glimpse *glimpses;  /* an stb_ds array of the latest */
    int64_t broken_at;            /* or INT64_MAX: the process was then in a step that it did not get through */
    uint64_t calls, replayed;     /* communication so far: that which was called, and that which graphs replayed */
    int64_t longest_queue_ns;     /* from the launch of a kernel to its beginning */
    uint64_t synchronizations;
    bool has_step_ranges;      /* so far */
    bool has_kernels;          /* so far */
    bool skips_linear_algebra; /* the user may set this at any time */

    enum ct_beat_source source;
    struct ct_trace *trace;
    const struct ct_process *process;
    struct ct_resolver *resolver;
    struct ct_map numbers, outlines; /* tokens by the numbers of sites, and by what outline_of() makes of them */
    uint8_t *kernel_kinds;           /* by region */
    int64_t from, busy_until, pause_ns;
    size_t process_count;
    bool has_synchronized;
};

/* Beats before `from` are left out. */
void ct_beats_open(struct ct_trace *trace, const struct ct_process *process, enum ct_beat_source source, int64_t from,
                   struct ct_beats *beats);
bool ct_beats_next(struct ct_beats *beats, struct ct_beat *beat);
void ct_beats_close(struct ct_beats *beats);
