/* The checks that need the calls of one process alone. */
#pragma once

#include "lib/analysis/checks/floods.h"
#include "lib/analysis/checks/holdings.h"

/* An operation that began later than this before the job was killed was merely in flight. */
#define CT_IN_FLIGHT_NS 500000000

/* What the checks of the whole job need to know of a process. */
struct ct_conduct {
    bool was_cut;     /* it ended inside a call, or called MPI_Abort or the like */
    bool is_stuck;    /* it had been in that call for CT_IN_FLIGHT_NS */
    bool has_threads; /* several of its threads communicate */
};

/* Starts zeroed. */
struct ct_checked_process {
    struct ct_conduct conduct;
    struct ct_burst *bursts;
    struct ct_holdings holdings;
    const struct ct_location *thread; /* the last one that communicated */
    struct ct_occurrence init;        /* the call that started MPI, if `process` is set */
    int open_inits;                   /* MPI itself, and its sessions */
    bool may_be_alone; /* set from outside: the launcher started several, and no communicator joins any two */
};

void ct_check_calls(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_batch *batch);

/* After the process's last event. It also frees all but the conduct. */
void ct_check_process_end(struct ct_checked_process *checked, struct ct_notes *notes, const struct ct_process *process);
void ct_checked_process_free(struct ct_checked_process *checked);
