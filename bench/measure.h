/* Times and checks one case on all ranks. */
#pragma once

#include "bench/workloads/workload.h"

struct ct_measurement {
    bool taken;
    double seconds; /* for one iteration, averaged over the ranks */
    uint64_t wrong; /* over all ranks */
};

/* Collective; only rank 0 gets the figures. `first` is true for the run's first case. Ends the job on a failure. */
struct ct_measurement ct_measure(struct ct_bench_job *job, const struct ct_case *what, bool first);
