/* The check of all pairs: times a message from every rank to every other, and names the links that are slow. */
#pragma once

#include "bench/job.h"

struct ct_pair {
    double seconds; /* 0 from a rank to itself */
    double typical; /* of the links that it is compared with */
    bool is_slow;
};

struct ct_pairs {
    uint64_t bytes;
    struct ct_pair *at; /* by sender, then receiver */
    int slow_count;
    uint64_t wrong;
};

/* Collective. Rank 0 prints the results, and returns whether every link was sound. */
bool ct_pairs_run(struct ct_bench_job *job);
