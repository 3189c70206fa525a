/* Whoever shares the reading of a trace: the threads of this process, and the tasks of an MPI job if it is one of
 * those. Threads share memory. Tasks only exchange bytes, and all of them must make the same exchanges in the same
 * order. Task 0 leads: results are merged there, and it alone prints them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ct_parcel {
    uint8_t *bytes;
    size_t size;
};

/* How tasks reach each other. `exchange` sends sent[t] to each task t, and fills received[t] with memory from malloc.
 */
struct ct_tasks {
    unsigned self, count;
    void (*exchange)(const struct ct_tasks *tasks, const struct ct_parcel *sent, struct ct_parcel *received);
};

struct ct_team {
    unsigned task, task_count;
    unsigned thread_count; /* of this task */
    const struct ct_tasks *tasks;
    struct ct_threads *threads;
};

/* A `thread_count` of 0 asks for one on each core. `tasks` is NULL for a team of one process. */
void ct_team_open(unsigned thread_count, const struct ct_tasks *tasks, struct ct_team *team);
void ct_team_close(struct ct_team *team);

/* Calls `work` once on each thread of this task, and returns when all are done. The caller is thread 0. */
typedef void ct_work_fn(void *context, unsigned thread);
void ct_team_run(struct ct_team *team, ct_work_fn *work, void *context);

/* Calls `work` for each index below `count`, on whichever thread is free. */
typedef void ct_item_fn(void *context, size_t index);
void ct_team_each(struct ct_team *team, size_t count, ct_item_fn *work, void *context);

/* These return a parcel from each task, to be freed with ct_team_free_parcels. In `exchange` each task gets its own
 * parcel; in `share` all get the same; in `gather` only the leader gets any bytes. */
struct ct_parcel *ct_team_exchange(const struct ct_team *team, const struct ct_parcel *sent);
struct ct_parcel *ct_team_share(const struct ct_team *team, const void *bytes, size_t size);
struct ct_parcel *ct_team_gather(const struct ct_team *team, const void *bytes, size_t size);
void ct_team_free_parcels(const struct ct_team *team, struct ct_parcel *parcels);

/* Gives every task the leader's bytes. */
void ct_team_broadcast(const struct ct_team *team, void *bytes, size_t size);

/* Whether it holds in any task. No task returns before all have come. */
bool ct_team_any(const struct ct_team *team, bool holds);
