/* The first few messages and collectives of each call site, from which strict.h tells whether the program is safe.
 * Programs repeat themselves, so these stand for the rest, and memory does not grow with the run. */
#pragma once

#include "lib/analysis/analyzer.h"

/* Only so many processes are sampled. */
#define CT_SPECIMEN_PROCESSES 1024

enum ct_need_kind {
    CT_NEEDS_SENDER,
    CT_NEEDS_ANY_SENDER,
    CT_NEEDS_RECEIVER,
    CT_NEEDS_ANY_RECEIVE, /* a send that a wildcard took */
    CT_NEEDS_MEMBERS,
};

/* An operation, and what MPI may make it wait for. Each time is by the clock of the process that it belongs to. */
struct ct_specimen {
    uint64_t id;
    int64_t posted;
    int64_t wait_begin, end; /* of the call in which it ended */
    union {
        struct {
            int64_t arrival; /* when the partner posted its side */
            uint32_t partner;
        };
        struct ct_key instance; /* of a collective */
    };
    bool blocks;        /* that call could not have returned without it */
    bool may_run_ahead; /* the library is free to end it before its partners come */
    bool is_selected;
};

struct ct_site_specimens {
    const struct ct_region *function;
    uint64_t site;
    uint32_t process;
    enum ct_need_kind kind;
    uint64_t seen;
    uint64_t last_id;         /* a later one than this cannot get in */
    struct ct_specimen *kept; /* an stb_ds array, in the order of their ids */
};

/* Starts zeroed. */
struct ct_specimens {
    struct ct_map by_site; /* to struct ct_site_specimens */
};

void ct_specimens_add_message(struct ct_specimens *specimens, const struct ct_endpoint *send,
                              const struct ct_endpoint *receive);
void ct_specimens_add_collective(struct ct_specimens *specimens, const struct ct_comm *comm,
                                 const struct ct_endpoint *const *members);

void ct_specimens_save(struct ct_specimens *specimens, struct ct_wire *wire);
void ct_specimens_merge(struct ct_specimens *specimens, struct ct_wire *wire);
void ct_specimens_free(struct ct_specimens *specimens);
