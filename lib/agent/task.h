/* Work that may take long, or block on a file system. Each task has a thread, so that the agent's loop never waits. */
#pragma once

#include <sched.h>
#include <stdint.h>

enum ct_task_kind {
    CT_TASK_BACKGROUND, /* at low priority, and off the ranks' cores if there are others */
    CT_TASK_URGENT,     /* at the job's priority and on any core, since records are at stake or a rank may be waiting */
    CT_TASK_KIND_COUNT,
};

void ct_task_start(enum ct_task_kind kind, void (*run)(void *), void *argument);

uint64_t ct_task_own_cpu_ns(void);

/* Moves the calling thread, and the background tasks that it starts from now on, to the cores that the job may use but
 * for these. If that leaves none, they run on any. */
void ct_tasks_avoid(const cpu_set_t *taken);

/* Waits for the tasks that are still running: ten seconds at most for urgent ones, and one for the others. */
void ct_tasks_await(void);
