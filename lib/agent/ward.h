/* A ward is a recording process in the agent's care. */
#pragma once

#include <pthread.h>

#include "lib/agent/mailbox.h"
#include "lib/journal/spool.h"

struct ct_ward {
    pid_t pid;
    int pidfd; /* readable once the process is gone; -1 if it already was, or the system has none */
    struct ct_spool_view spool;
    char stem[PATH_MAX];
    atomic_int holders;

    atomic_bool has_ended;
    struct ct_death death; /* set before `has_ended` */

    /* See first.h. A watch is 0 or less if there is none. */
    atomic_int journal_watch, socket_watch;

    pthread_mutex_t summarizing;
    atomic_bool is_hurried; /* an urgent task looks after its summary */
    _Atomic uint64_t summed_bytes, summed_at_ns, cost_bytes, tidied_file;
    _Atomic uint64_t seen_bytes, grew_at_ns; /* of its events */
    uint64_t opened_at_ns;
    bool is_rank_known, is_first_rank;
};

/* Returns NULL if the process has no spool any more. The caller holds the ward. */
struct ct_ward *ct_ward_open(const struct ct_letter *letter);

/* The folder of its run, with which its stem begins. `out` has PATH_MAX bytes. */
void ct_ward_run_folder(const struct ct_ward *ward, char *out);

/* A task holds the wards that it uses. The last one to release a ward frees it. */
struct ct_ward *ct_ward_hold(struct ct_ward *ward);
void ct_ward_release(struct ct_ward *ward);
