/* Calls, time and bytes, added up by function, communicator, size, NVTX range, call site and kernel. */
#pragma once

#include "lib/analysis/analyzer.h"
#include "lib/analysis/profile/rows.h"

struct ct_profile_counts {
    uint64_t events, untimed_operations, dropped_calls;
    uint64_t unfinished; /* calls and kernels */
    int64_t unfinished_ns;
};

struct ct_profile {
    struct ct_profile_rows tables[CT_PROFILE_TABLE_COUNT];
    struct ct_profile_counts counts;

    struct ct_scope *scope;
    struct ct_map cells;
    struct ct_recent_cell *recent;
    struct ct_last_call *last_calls; /* the whole's, by process */
    int64_t work_ns;                 /* before the call that is being read */
    bool is_whole;
};

extern const struct ct_analyzer ct_profile_analyzer;
