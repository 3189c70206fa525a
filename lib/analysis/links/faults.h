/* Tells from the slow links what is at fault: one link, all those of a rank or a host, or the network. */
#pragma once

#include "lib/analysis/links/suspects.h"

enum ct_link_scope {
    CT_SCOPE_LINK,   /* from `sender` to `receiver`, and with both directions back too */
    CT_SCOPE_INTO,   /* one of several links into `receiver` */
    CT_SCOPE_RANK,   /* every link of `sender` or `receiver` */
    CT_SCOPE_HOST,   /* every link between the host of `sender` or `receiver` and other hosts */
    CT_SCOPE_HOSTS,  /* every link from the host of `sender` to that of `receiver`, which are its only partners */
    CT_SCOPE_COMM,   /* the collectives of `comm` */
    CT_SCOPE_MANY,   /* many links with nothing in common */
    CT_SCOPE_FABRIC, /* all links became slower together */
};

struct ct_link_fault {
    enum ct_link_scope scope;
    /* For a rank or a host, one of these is NULL if only one direction is slow, and else they are the same. */
    const struct ct_process *sender, *receiver;
    bool in_both_directions;
    const struct ct_comm *comm;
    uint32_t *senders, *receivers; /* of its links: sorted stb_ds arrays of processes, or NULL for all */
    size_t link_count;

    struct ct_window when;
    double excess_ns;        /* over all its links */
    struct ct_suspect worst; /* the link that costs the most */
};

/* Returns an stb_ds array. Of the suspects, only those stay slow that are part of a fault. */
struct ct_link_fault *ct_link_faults_find(const struct ct_trace_info *info, struct ct_suspect *suspects);

struct ct_link_fault ct_link_fault_of_fabric(const struct ct_suspect *all);
void ct_link_fault_free(struct ct_link_fault *fault);
