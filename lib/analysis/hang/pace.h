/* The pace of a thread: how long it usually stays in each call and after it, and which longer pauses it has made.
 *
 * A training loop takes 0.1 s a step, and slept 17 s once at a checkpoint. Now it has been silent for 5 s. If it sleeps
 * at that same line again, 5 s is nothing unusual. If it is on a lock, the earlier pause is no excuse, and 5 s is fifty
 * steps. So a silence is judged by the median at its place, and a pause counts only for what resembles it. */
#pragma once

#include "lib/analysis/hang/hang.h"
#include "lib/base/map.h"

#define CT_RECENT_STAYS 5

/* The stays of a thread at one place. A pause is one of them that was far longer than those before it. */
struct ct_stays {
    uint64_t count;
    float recent[CT_RECENT_STAYS]; /* nanoseconds */
    uint32_t pause_count;
    uint64_t last_pause, pause_spacing; /* in stays */
    int64_t longest_pause, most_busy;   /* the second is the computing in one pause */
    struct ct_spots spots;              /* of the pauses */
};

/* It has no pointers, and means the same in every reader. */
struct ct_habit {
    struct ct_key call;
    struct ct_stays inside, after;
};

/* Starts as all zeros. */
struct ct_pace {
    struct ct_habit *habits; /* an stb_ds array */
    struct ct_map numbers;   /* of the habits; made again if it is empty */
    size_t last;             /* 1 + the number of the habit of the last call, or 0 */
    int64_t active;          /* the end of that call */
    struct ct_signs signs;   /* since then */
};

/* Takes a call that got something done. */
void ct_pace_take_call(struct ct_pace *pace, const struct ct_event *call);

/* The stays at the place where the thread is now, or NULL if it has never been there. */
const struct ct_stays *ct_pace_stays_at(const struct ct_pace *pace, const struct ct_hang_place *place);

/* These take NULL too, and give 0 if there is none: the median stay; and the longest earlier stay that the present
 * one, which began at `since`, may be a repeat of. */
int64_t ct_stays_usual(const struct ct_stays *stays);
int64_t ct_stays_precedent(const struct ct_stays *stays, const struct ct_thread_look *looks, int64_t since);

void ct_pace_free(struct ct_pace *pace);
