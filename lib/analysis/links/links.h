/* How fast data moves from each rank to each other, and which links are slow. docs/links.md has the method.
 *
 *     ends        during the pass, keeps a sample of what the ends of messages, transfers and collectives tell
 *     timings     joins those into the time that a link took; compare says how long the like took on other links
 *     suspects    finds the links that were slow again and again
 *     faults      finds what they have in common
 *     rows        makes the table; traffic corrects the matrix of collectives
 *     judge       makes findings of that, with their gain */
#pragma once

#include "lib/analysis/analyzer.h"
#include "lib/analysis/links/faults.h"

struct ct_link_row {
    int32_t from, to;
    const char *from_host, *to_host;
    const char *source; /* "transfers" or "messages" */
    uint64_t operations, bytes;
    uint64_t collective_bytes;              /* of those; UINT64_MAX for messages */
    int64_t waited[CT_TRANSFER_WAIT_COUNT]; /* by the sender; -1 for messages */
    double rate;                            /* bytes a second, or -1 */
    double slowness;                        /* its time over that of like links, or -1 */
};

struct ct_links {
    /* All are stb_ds arrays, once judged. */
    struct ct_link_row *rows; /* the slowest first */
    struct ct_link_fault *faults;
    struct ct_timing *timings;

    struct ct_scope *scope;
    struct ct_links *whole;
    struct ct_ends ends[CT_LINK_METHOD_COUNT];      /* in the whole */
    struct ct_end_feed feeds[CT_LINK_METHOD_COUNT]; /* in a part */
    struct ct_map sums;                             /* of transfers, to rows by their two ranks */
    struct ct_core_use {
        int64_t wanted_ns, waiting_ns; /* it wanted a core; it had none */
    } * cores;                         /* in the whole, by process */
};

extern const struct ct_analyzer ct_links_analyzer;

/* In judge.c. */
void ct_links_judge(void *whole, struct ct_analysis *analysis);

/* A slow link makes its ranks late and every step slow, and a late rank that catches up makes its links a little slow.
 * Of findings that so follow from each other, this leaves the cause. Call it when all have been added. */
void ct_links_reconcile(struct ct_analysis *analysis);
