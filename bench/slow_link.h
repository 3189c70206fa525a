/* Plants a slow link: the kernel paces the TCP connections from one rank to another. That needs no rights, and touches
 * only the sending rank's own sockets. */
#pragma once

#include "bench/job.h"

/* Finds the connections, which the workload must have used already. Both ranks of the link have to call it. */
bool ct_slow_link_find(const struct ct_bench_job *job, struct ct_error *error);

/* Slows those that were found. On other ranks it does nothing. */
bool ct_slow_link_plant(const struct ct_bench_job *job, struct ct_error *error);
