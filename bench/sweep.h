/* Runs a workload over every type, operation, root and size that the user asked for. */
#pragma once

#include "bench/job.h"

/* Whether the chosen back end can run what was asked for. */
bool ct_sweep_check(const struct ct_bench_job *job, struct ct_error *error);

/* Collective. Returns the number of wrong elements on rank 0, and 0 elsewhere. */
uint64_t ct_sweep_run(struct ct_bench_job *job);
