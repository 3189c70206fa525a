/* What each rank did in each step. The run is cut into *columns*: the time before the steps, the warm-up, the steady
 * steps, and the time after them. With many ranks or steps a steady column holds several steps, so that memory is
 * bounded. A job without steps has equal slices of time in their place. */
#pragma once

#include "lib/analysis/analyzer.h"
#include "lib/analysis/replay/change.h"
#include "lib/analysis/steps/naps.h"

enum {
    CT_COLUMN_BEFORE,
    CT_COLUMN_WARM_UP,
    CT_FIRST_STEADY_COLUMN,
};

/* The times of one rank in one column. Those of the host do not overlap, but for JOINT_FILE. */
enum ct_account {
    CT_ACCOUNT_HELD,       /* in calls that need other ranks */
    CT_ACCOUNT_JOINT_FILE, /* the part of that in collective file I/O */
    CT_ACCOUNT_FILE,       /* in file I/O of its own */
    CT_ACCOUNT_SYNC,       /* in calls that wait for the GPU */
    CT_ACCOUNT_UNSEEN,     /* not recorded, or stalled by commtrace */
    CT_ACCOUNT_GPU_COMPUTE,
    CT_ACCOUNT_GPU_BUSY,   /* computing or communicating */
    CT_ACCOUNT_STANDSTILL, /* of the GPU, with work in its queue, or in a wait for it that never ends */
    CT_ACCOUNT_CALLS,      /* no time, but the number of calls that communicate */
    CT_ACCOUNT_UNTIMED,    /* no time, but the number of kernels that communicate and have none */
    CT_ACCOUNT_COUNT,
};

struct ct_ledger_cell {
    int64_t ns[CT_ACCOUNT_COUNT];
};

struct ct_ledger_waits {
    int64_t waited_ns, caused_ns;
};

/* How a stretch of one rank's time divides. */
struct ct_spending {
    int64_t work_ns;         /* in which no other rank held it */
    int64_t gpu_ns, file_ns; /* parts of that; the rest is the host's */
    int64_t awaited_ns;      /* the part of `gpu_ns` that shows even where compute kernels are not timed */
};

/* A sample of a process, which stands for the `wall_ns` before `time`. See struct ct_sample. */
struct ct_look {
    int64_t time, wall_ns, cpu_ns, queued_ns;
    uint64_t path;
    uint8_t state, flags;
    uint32_t count; /* of the samples that were joined in it */
};

/* One is kept for each so much work: the kernel that ran, or the call that ended the host's work. */
struct ct_work_mark {
    int64_t time;
    const struct ct_region *region;
    uint64_t site;
};

/* Where others waited for a process. */
struct ct_hold_up {
    struct ct_place place;
    enum ct_edge_kind kind;
    enum ct_wait_reason reason;
    int64_t ns;
};

/* A stretch of the finest cut: a row of the steps, a slice, or the time before or after. */
struct ct_slot_cursor {
    int64_t begin, end;
    struct ct_ledger_cell *cell;
    size_t slot;
};

struct ct_ledger_process {
    struct ct_slot_cursor host, gpu;
    int64_t host_until, compute_until, busy_until;
    int64_t host_credit, gpu_credit; /* the work until the next mark */
    uint32_t look_stride;
    bool has_computed;
    struct ct_look *looks;      /* an stb_ds array, in order */
    struct ct_work_mark *marks; /* an stb_ds array */
} __attribute__((aligned(64)));

struct ct_ledger {
    size_t column_count;
    int64_t *column_bounds;        /* one more than there are columns */
    uint64_t *column_steps;        /* how many each holds */
    struct ct_ledger_cell *cells;  /* by process, and then by column */
    struct ct_ledger_waits *waits; /* likewise */
    struct ct_ledger_process *processes;
    struct ct_naps naps;
    struct ct_hold_up (*hold_ups)[2]; /* by process: those in steady columns that cost the most */

    struct ct_scope *scope;
    bool is_whole;
    size_t slot_count, most_looks;
    int64_t mark_ns;
    int64_t *slot_bounds, *slot_waits;
    uint32_t *slot_columns;
    struct ct_ledger_cell *slot_sums; /* over ranks; each part has its own */
    size_t waited_slot;
    uint8_t *region_accounts;
};

/* It also fills in what each row of the scope's steps was spent on. */
extern const struct ct_analyzer ct_ledger_analyzer;

struct ct_spending ct_ledger_spending(const struct ct_ledger *ledger, uint32_t process, size_t column);

/* Whether the process did not time its compute kernels, for a good part of the time from `begin` to `end`. */
bool ct_ledger_is_blind(const struct ct_process *process, int64_t begin, int64_t end);

/* The column that holds a time, or else the nearest. */
size_t ct_ledger_column_at(const struct ct_ledger *ledger, int64_t time);
