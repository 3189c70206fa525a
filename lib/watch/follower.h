/* Follows the runs in an output folder. Each look opens the newest stretch of the newest run, and gives it to the
 * analyses of `hang` and `report`. */
#pragma once

#include <limits.h>

#include "lib/summary/wishes.h"
#include "lib/watch/alarms.h"
#include "lib/watch/stretch.h"

/* What is known of the present run. */
struct ct_followed_run {
    char folder[PATH_MAX];
    struct ct_stretch stretch;
    struct ct_wish spared[CT_SPARED_ALARMS];
    struct ct_key process; /* one of its processes, by which to tell it from a later run in the same place */
    bool is_seen;
    bool is_stale;  /* it had ended before the watch began */
    bool is_over;   /* and every alarm about its end has been raised */
    bool was_live;  /* at the last look */
    uint64_t bytes; /* of its journals, once it has ended */
};

/* The user sets the first four fields, and `alarms.tell`. */
struct ct_follower {
    const char *output;
    int64_t patience;
    unsigned thread_count;
    uint64_t began; /* the date */

    struct ct_followed_run run;
    struct ct_alarms alarms;
    json_t *status; /* see status.h */
    json_int_t run_count;
    bool is_alert; /* an alarm may be about to come, so the next look should be soon */
};

void ct_follower_look(struct ct_follower *follower);
void ct_follower_free(struct ct_follower *follower);
