/* Where each rank's time went, and how much waiting it caused. */
#pragma once

#include "lib/analysis/analyzer.h"
#include "lib/analysis/waits/critical_path.h"

/* What a rank's own events tell. */
struct ct_rank_activity {
    uint64_t calls, failed_polls; /* the second are among the first */
    uint32_t device_count;
    int64_t call_ns, communication_ns; /* on the host */
    int64_t set_up_ns; /* in calls that neither communicate nor synchronize, such as MPI_Init and cudaMalloc */
    int64_t stall_ns;  /* for which commtrace kept it waiting */
    /* Summed over its devices. Communication is hidden while a compute kernel runs on the same device. */
    int64_t gpu_compute_ns, gpu_communication_ns, gpu_hidden_ns, gpu_exposed_ns;
    int64_t gpu_blind_ns; /* in which only NCCL's kernels were timed; compute and overlap are then estimates */
};

struct ct_rank_row {
    int32_t rank;
    const char *host;
    int64_t ns; /* that it was alive, within the window */
    struct ct_rank_activity own;
    int64_t work_ns; /* outside traced calls */
    int64_t wait_ns, wait_ns_by_kind[CT_WAIT_KIND_COUNT];
    int64_t caused_ns;    /* other ranks' waiting, whether directly for it or further down a chain */
    int64_t passed_on_ns; /* other ranks' waiting for it, which was charged to whoever held it up */
    int64_t delay_ns;     /* the time for which it held up at least one rank, by its own doing */
    int64_t critical_ns;
};

/* Waiting of one kind at one call site, that one rank caused. */
struct ct_wait_row {
    enum ct_edge_kind edge_kind;
    enum ct_wait_reason reason;
    const struct ct_site *path;
    const char *kind, *function, *site;
    int32_t cause; /* -1 for commtrace itself */
    uint64_t waits;
    int64_t ns, inherited_ns;
};

struct ct_ranks {
    struct ct_rank_row *rows;       /* stb_ds array, by process */
    struct ct_wait_row *waits;      /* stb_ds array; once finished, the most time first */
    struct ct_window communicating; /* from the first communication to the last */
    int64_t tracer_caused_ns;       /* waiting for ranks that commtrace had stalled */
    int64_t uncertain_ns;           /* see struct ct_blame */

    struct ct_scope *scope;
    struct ct_active_process *processes; /* written by the parts */
    struct ct_delays *delays;            /* by process; written by the whole */
    struct ct_map wait_numbers;
};

extern const struct ct_analyzer ct_ranks_analyzer;

/* For finished ranks. */
void ct_ranks_add_critical_path(struct ct_ranks *ranks, struct ct_critical_path *path);

/* Near 1 if one delay is most of all that a process caused, and n if it caused n delays of equal length. */
double ct_ranks_delay_spread(const struct ct_ranks *ranks, uint32_t process);
