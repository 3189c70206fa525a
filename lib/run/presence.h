/* Who is still in a run. The last one out converts it.
 *
 * A launch is one command that a user typed, and its owners are the processes that outlive its ranks (see owner.h).
 * Each process and each owner has an empty folder in a tree among the run's claims:
 *
 *     running/<launch>/<owner>/<process>
 *     running/<launch>/<owner>/owner         only if a process has found its owner alive on its own host
 *
 * Whoever leaves removes its branch, and then each folder above that has become empty. A folder can be removed only
 * once, so exactly one removes `running`, and nobody has to count. An owner removes all that lies below it, which
 * covers ranks that have crashed. */
#pragma once

#include <stdbool.h>

/* A branch is a path below `running`. */
void ct_presence_enter(const char *folder, const char *branch);

enum ct_departure {
    CT_DEPARTURE_EARLY, /* others are still in, or one of them was last */
    CT_DEPARTURE_LAST,
    CT_DEPARTURE_ABSENT, /* the branch was not there, and neither is anyone else */
};

enum ct_departure ct_presence_leave(const char *folder, const char *branch);
