/* Uses of MPI and NCCL that are wrong, or almost certainly slow. */
#pragma once

#include "lib/analysis/analyzer.h"

/* Causes come before what they may lead to. */
enum ct_suspicion {
    CT_SUSPICION_ARGUMENT_MISMATCH,
    CT_SUSPICION_SIZE_MISMATCH,
    CT_SUSPICION_INCOMPLETE_COLLECTIVE,
    CT_SUSPICION_UNRECEIVED,
    CT_SUSPICION_UNSENT,
    CT_SUSPICION_NEVER_COMPLETED,
    CT_SUSPICION_FAILED,
    CT_SUSPICION_TINY_MESSAGES,
    CT_SUSPICION_COUNT,
};

/* A flood is at least so many sends to one rank, of at most so many bytes, with nothing received in between. */
#define CT_FLOOD_LENGTH 32
#define CT_FLOOD_BYTES 256

/* All cases of one kind at one call site. `rank`, `comm` and `detail` are those of the earliest. */
struct ct_suspicious_row {
    enum ct_suspicion suspicion;
    const struct ct_region *region;
    struct ct_known_site path;
    uint64_t count;
    int64_t ns; /* in the calls concerned */

    int64_t time;
    uint64_t id; /* of the call or operation */
    int32_t rank;
    const char *comm;
    char detail[160];

    const char *kind, *function, *site; /* once finished */
};

struct ct_match_counts {
    uint64_t messages, unpaired_sends, unpaired_receives, collectives, incomplete_collectives;
};

struct ct_suspicious {
    struct ct_suspicious_row *rows; /* stb_ds array */
    struct ct_match_counts counts;

    struct ct_scope *scope;
    struct ct_map row_numbers;
    struct ct_burst **bursts; /* by process */
    bool is_whole;
};

extern const struct ct_analyzer ct_suspicious_analyzer;
