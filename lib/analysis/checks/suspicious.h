/* Uses of MPI and NCCL that are wrong, or almost certainly slow. */
#pragma once

#include "lib/analysis/selection.h"
#include "lib/match/match.h"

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

/* All cases of one kind at one call site. `rank`, `comm` and `detail` are those of the first. */
struct ct_suspicious_row {
    enum ct_suspicion suspicion;
    const char *kind, *function, *site, *comm;
    int32_t rank;
    uint64_t count;
    int64_t ns; /* in the calls concerned */
    char detail[160];
};

struct ct_suspicious {
    struct ct_suspicious_row *rows; /* stb_ds array */
    uint64_t messages, unpaired_sends, unpaired_receives, collectives, incomplete_collectives;

    struct ct_trace *trace;
    const struct ct_selector *selector;
    struct ct_suspected_process *processes;
};

void ct_suspicious_open(struct ct_trace *trace, const struct ct_selector *selector, struct ct_suspicious *suspicious);
void ct_suspicious_read(struct ct_suspicious *suspicious, const struct ct_event *event);
void ct_suspicious_read_message(struct ct_suspicious *suspicious, const struct ct_endpoint *send,
                                const struct ct_endpoint *receive);
void ct_suspicious_read_collective(struct ct_suspicious *suspicious, const struct ct_comm *comm,
                                   const struct ct_endpoint *members);
void ct_suspicious_finish(struct ct_suspicious *suspicious);
void ct_suspicious_close(struct ct_suspicious *suspicious);
