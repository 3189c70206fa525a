/* The critical path: the chain of work, with no waiting in it, that decides when the job ends. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ct_critical_path {
    struct ct_path_step *steps;
    struct ct_path_tip *tips; /* by process */
    size_t step_limit;
};

/* Adds the next process, whose time begins at `begin`. The path starts zeroed. */
void ct_critical_path_add_process(struct ct_critical_path *path, int64_t begin);

/* Leaves out what a process did before `time`, unless its path has begun. */
void ct_critical_path_start_at(struct ct_critical_path *path, uint32_t process, int64_t time);

/* Leaves out a stretch in which commtrace stalled a process. */
void ct_critical_path_skip(struct ct_critical_path *path, uint32_t process, int64_t begin, int64_t end);

/* `waiter` could not go on until `partner` arrived at `time`. Give these in order of time. */
void ct_critical_path_join(struct ct_critical_path *path, uint32_t waiter, uint32_t partner, int64_t time);

/* Adds to `ns`, by process, the parts of the path that ends on `last` at `time`. */
void ct_critical_path_sum(struct ct_critical_path *path, uint32_t last, int64_t time, int64_t *ns);
void ct_critical_path_close(struct ct_critical_path *path);
