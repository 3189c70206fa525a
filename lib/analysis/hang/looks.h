/* What samples show of a rank while it is in its own code: whether it works, and if not, where it is blocked. The agent
 * keeps the same signs of each pause in its checkpoints, so that `hang` can tell a repeat from a new one. */
#pragma once

#include "lib/model/event.h"

#define CT_SHORTEST_PAUSE_NS 1000000000
#define CT_MAX_SPOTS 8
#define CT_LOOP_PATHS 5

/* What samples show of a rank in its own code. The more it looks like work, the higher. */
enum ct_hang_activity {
    CT_ACTIVITY_UNKNOWN,
    CT_ACTIVITY_BLOCKED,   /* asleep, or on a lock, pipe or socket */
    CT_ACTIVITY_FILE_WAIT, /* on a file, and using no CPU */
    CT_ACTIVITY_COMPUTING,
    CT_ACTIVITY_FILE_IO,
};

/* Call paths at which threads were found blocked, as odd hashes. Unused entries are 0. */
struct ct_spots {
    uint32_t at[CT_MAX_SPOTS];
};

/* What the samples of a process show of one stay of a thread. Starts as all zeros. */
struct ct_signs {
    struct ct_spots spots;
    int64_t busy_ns, worked_ns; /* in which it computed; and that together with file I/O */
    int64_t worked_until;
};

/* What the latest samples show of one thread of a process, which need not make calls. */
struct ct_thread_look {
    uint32_t thread_id;
    uint32_t spot; /* where two samples in a row have found it blocked, or 0 */
    uint64_t path;
    int64_t time, wall_ns;
    enum ct_hang_activity activity; /* by the last sample alone */
    float busy, in_files;           /* shares of about the last half second */
    struct ct_running_path {
        uint64_t path;
        int64_t time;
    } running[CT_LOOP_PATHS]; /* the last different ones at which it ran */
};

bool ct_spots_have(const struct ct_spots *spots, uint32_t spot);
void ct_spots_add(struct ct_spots *spots, uint32_t spot);

/* Takes a sample into the looks of its process, an stb_ds array. Give the result to the signs of each of its threads,
 * with the time at which that thread's stay began. */
const struct ct_thread_look *ct_looks_take_sample(struct ct_thread_look **looks, const struct ct_event *event);
void ct_signs_take(struct ct_signs *signs, const struct ct_thread_look *look, int64_t since);

/* These go by the looks after `since`: what the process has been doing outside its calls; whether a thread was found
 * blocked at a known line; and whether one ran at more lines than a small loop has. Only Python tells where it runs. */
enum ct_hang_activity ct_looks_activity(const struct ct_thread_look *looks, int64_t since);
bool ct_looks_have_spot(const struct ct_thread_look *looks, int64_t since);
bool ct_looks_roam(const struct ct_thread_look *looks, int64_t since);
