/* The words for ranks, operations and places that the text and the JSON share. */
#pragma once

#include "lib/export/hang/report.h"

struct ct_phrasing {
    struct ct_trace *trace;
    const struct ct_hang *hang;
    FILE *out;
    bool is_general; /* leave out peers, tags and numbers, so that more ranks read alike */
};

const char *ct_phrase_verdict(enum ct_hang_verdict verdict);
const char *ct_phrase_fate(enum ct_hang_fate fate);
const char *ct_phrase_stage(enum ct_hang_stage stage);
const char *ct_phrase_argument(enum ct_argument argument);

const char *ct_phrase_activity(enum ct_hang_activity activity); /* NULL if it is unknown */

/* Empty if no signal is known to have killed the rank. */
struct ct_signal_name {
    char text[24];
};
struct ct_signal_name ct_phrase_signal(const struct ct_hang_rank *rank);

/* NULL if it is unknown. */
const char *ct_phrase_site(const struct ct_phrasing *phrasing, const struct ct_process *process, uint64_t site);

/* "rank 5", or "ranks 0-4, 6, 7". */
void ct_phrase_ranks(const struct ct_phrasing *phrasing, const int32_t *ranks);

/* "ncclAllReduce #1042 on dp", or "MPI_Irecv from rank 2 with tag 7". */
void ct_phrase_operation(const struct ct_phrasing *phrasing, const struct ct_operation *operation);
void ct_phrase_collective(const struct ct_phrasing *phrasing, const struct ct_hang_collective *collective);

/* What follows "rank 5 is": "in MPI_Recv from rank 2 with tag 7, at halo.c:88". */
void ct_phrase_place(const struct ct_phrasing *phrasing, const struct ct_hang_place *place);

/* The members of a collective that are at this stage: an stb_ds array. */
int32_t *ct_phrase_members(const struct ct_hang_collective *collective, enum ct_hang_stage stage);

/* In sentences.c. Neither ends with a full stop. */
void ct_phrase_finding(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding);
void ct_phrase_summary(const struct ct_phrasing *phrasing);
void ct_phrase_value(const struct ct_phrasing *phrasing, const struct ct_hang_place *place, enum ct_argument argument);

/* In advice.c. What to do next, or NULL. */
const char *ct_phrase_advice(const struct ct_hang *hang);

/* Ranks in the same state. */
struct ct_hang_group {
    int32_t *ranks;
    char *state;               /* a line for each thread and stream */
    int64_t shortest, longest; /* time in the first of these */
    bool has_culprit;
};

/* In groups.c. The groups of culprits come first, then the smaller ones. */
struct ct_hang_group *ct_phrase_groups(const struct ct_phrasing *phrasing);
void ct_phrase_groups_free(struct ct_hang_group *groups);

/* Between these two, phrases go into the text, which the caller frees. */
struct ct_phrase_text {
    struct ct_phrasing phrasing;
    char *text;
    size_t length;
};
void ct_phrase_begin(const struct ct_phrasing *phrasing, struct ct_phrase_text *text);
char *ct_phrase_end(struct ct_phrase_text *text);
