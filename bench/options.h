/* The command line of commtrace-bench. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "bench/backends/backend.h"

#define CT_BENCH_ALL (-1)
#define CT_BENCH_UNSET (-2)
#define CT_BENCH_MAX_DEVICES 64

enum ct_bench_placement {
    CT_BENCH_OUT_OF_PLACE,
    CT_BENCH_IN_PLACE,
    CT_BENCH_PLACEMENT_COUNT,
};

struct ct_bench_link {
    int from, to;
};

/* Each rank is CT_BENCH_UNSET unless the user planted that fault. */
struct ct_bench_faults {
    int late_rank;
    int late_ms;
    int skip_rank;
    int stall_rank;
    int mismatch_rank;
    int corrupt_rank;
    int iteration;
    struct ct_bench_link slow_link;
    uint64_t slow_rate;
    int slow_iteration;
};

struct ct_bench_devices {
    int count;
    int numbers[CT_BENCH_MAX_DEVICES];
};

/* A field of type int that stands for an enum holds one of its values, or CT_BENCH_ALL. */
struct ct_bench_options {
    const struct ct_workload *workload;
    int backend; /* enum ct_backend_kind, or CT_BENCH_UNSET for the best there is */
    uint64_t min_bytes;
    uint64_t max_bytes;
    uint64_t step_bytes; /* 0 to multiply by step_factor */
    int step_factor;
    int iterations;
    int warmups;
    bool check;
    int type;
    int op;
    int root;
    int placement;
    int default_stream;
    int managed;
    int gpus_per_rank;
    struct ct_bench_devices devices;
    struct ct_bench_faults faults;
    bool json;
    bool help;
    bool version;
};

bool ct_bench_options_parse(int argc, char **argv, int ranks, struct ct_bench_options *options, struct ct_error *error);

/* Prints the help if the options ask for it, else the version. */
void ct_bench_options_answer(const struct ct_bench_options *options);
