/* Where each rank's time went, and how much waiting it caused. */
#pragma once

#include "lib/analysis/waits/blame.h"
#include "lib/base/window.h"

struct ct_rank_row {
    int32_t rank;
    const char *host;
    int64_t ns; /* that it was alive, within the window */
    uint64_t calls;
    int64_t call_ns, communication_ns; /* on the host */
    int64_t set_up_ns; /* in calls that neither communicate nor synchronize, such as MPI_Init and cudaMalloc */
    int64_t wait_ns, wait_ns_by_kind[CT_WAIT_KIND_COUNT];
    int64_t caused_ns;    /* other ranks' waiting, whether directly for it or further down a chain */
    int64_t passed_on_ns; /* other ranks' waiting for it, which was charged to whoever held it up */
    int64_t delay_ns;     /* the time for which it held up at least one rank, by its own doing */
    int64_t critical_ns;
    /* Summed over its devices. Communication is hidden while a compute kernel runs on the same device. */
    int64_t gpu_compute_ns, gpu_communication_ns, gpu_hidden_ns, gpu_exposed_ns;
};

/* Waiting of one kind at one call site, that one rank caused. */
struct ct_wait_row {
    uint64_t key;
    const char *kind, *function, *site;
    int32_t cause;
    uint64_t waits;
    int64_t ns, inherited_ns;
};

struct ct_ranks {
    struct ct_rank_row *rows;       /* stb_ds array, by process */
    struct ct_wait_row *waits;      /* stb_ds array, once finished; the most time first */
    struct ct_window communicating; /* from the first communication to the last */
    uint32_t last_process;          /* to finish its work, which ends the critical path */
    int64_t last_time;

    struct ct_rank_state *states;
    size_t intervals_limit;
};

void ct_ranks_open(const struct ct_trace_info *info, struct ct_window window, struct ct_ranks *ranks);
void ct_ranks_read(struct ct_ranks *ranks, const struct ct_event *event);
void ct_ranks_add_dropped(struct ct_ranks *ranks, const struct ct_process *process, const struct ct_total *total);

/* `site` is the wait's row in CT_PROFILE_SITES, and `site_number` its position there. */
void ct_ranks_add_charge(struct ct_ranks *ranks, const struct ct_wait *wait, const struct ct_charge *charge,
                         const struct ct_profile_row *site, uint32_t site_number);
void ct_ranks_finish(struct ct_ranks *ranks);
void ct_ranks_close(struct ct_ranks *ranks);

/* How many delays of one length would be as evenly spread as this process's: near 1 if one of them is most of it. */
double ct_ranks_delay_spread(const struct ct_ranks *ranks, uint32_t process);
