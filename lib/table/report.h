/* An analysis, put into words and tables. Every output format draws on this alone. */
#pragma once

#include "lib/analysis/analysis.h"
#include "lib/table/time.h"
#include "lib/table/tree.h"

/* Both are stb_ds arrays, and NULL if the list is empty. The text is such as "0-3,7". */
struct ct_rank_list {
    int32_t *ranks;
    char *text;
};

struct ct_finding_row {
    const char *kind;
    const char *severity; /* "fault", "slow" or "advice" */
    int32_t rank;         /* -1 if it concerns no one rank */
    int64_t ns;
    const char *function, *site, *range; /* or NULL */
    const struct ct_site *path;          /* where the time goes, or else that of `site` */
    struct ct_rank_list ranks;
    const char *cause, *side;               /* or NULL */
    int64_t gain_ns, first_step, last_step; /* or -1 */
    char *message, *advice;
};

struct ct_comm_row {
    struct ct_profile_row usage; /* first, so that the profile's columns fit */
    const char *role;
    struct ct_rank_list members;
};

struct ct_doubt_row {
    char *message;
    uint64_t lost_records;
};

/* Times are sums over the selected ranks. */
struct ct_report_summary {
    const char *program, *command, *folder, *slurm_job;
    int32_t ranks, traced_ranks, selected_ranks, hosts;
    int64_t duration_ns;
    uint64_t events, dropped_calls, lost_records, untimed_operations;
    uint64_t messages, unpaired_sends, unpaired_receives, collectives, incomplete_collectives;
    struct ct_rank_row total;
    int64_t transfer_ns, unfinished_ns, tracer_caused_ns;
    int64_t clock_error_ns; /* -1 if some host's is unknown */
    int32_t collective_block_ranks;
    double percentile_precision;
    struct ct_outlook outlook;
    int64_t from_ns, to_ns; /* -1 if open */
    const char *rank_list, *range, *step_range;
    uint64_t steps, warm_up_steps; /* of the whole run */
    int64_t p10_step_ns, median_step_ns, p90_step_ns;
};

/* Its arrays are stb_ds arrays. */
struct ct_report {
    const struct ct_analysis *analysis;
    struct ct_report_summary summary;
    char slurm_job[CT_SLURM_NAME_SIZE];
    struct ct_finding_row *findings;
    struct ct_doubt_row *doubts;
    struct ct_time_row *time;
    struct ct_tree_row *tree;
    struct ct_comm_row *comms;
    struct ct_rank_row *ranks; /* the selected ones, and those that kept them waiting */
};

void ct_report_open(const struct ct_analysis *analysis, struct ct_report *report);
void ct_report_close(struct ct_report *report);
