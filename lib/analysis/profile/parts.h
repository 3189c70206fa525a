/* Divides the time of each rank into parts that add up to the whole.
 *
 * The threads of a rank run side by side, so only one of them is divided: the first that called a traced library, or if
 * that never moves data, the one that spends the most time doing so. */
#pragma once

#include "lib/analysis/analyzer.h"

enum ct_part {
    CT_PART_START_UP,
    CT_PART_COMPUTING, /* all that is none of the others */
    CT_PART_WAITING,
    CT_PART_TRANSFER,
    CT_PART_FILE,
    CT_PART_AWAITING_GPU,
    CT_PART_OTHER_CALLS,
    CT_PART_UNFINISHED,
    CT_PART_TRACER,
    CT_PART_UNSEEN, /* not recorded, not kept, or not selected */
    CT_PART_SHUTDOWN,
    CT_PART_COUNT,
};

struct ct_part_times {
    int64_t ns[CT_PART_COUNT];
};

struct ct_parts {
    struct ct_scope *scope;
    struct ct_parted_process *processes;
    struct ct_part_times **waits; /* the whole's, by process and location: how much of each part was waiting */
    uint8_t *of_function;         /* an stb_ds array, by region: its part + 1 */
};

extern const struct ct_analyzer ct_parts_analyzer;

enum ct_part ct_part_of_function(const struct ct_region *function);

/* For the finished whole. */
struct ct_part_times ct_parts_of_process(const struct ct_parts *parts, uint32_t process);
