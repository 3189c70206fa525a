/* Why a job stands still, or why it ended: where every rank is, and which ranks are the first cause.
 * docs/hang.md gives the rules. All lists are stb_ds arrays, and lists of ranks ascend. Times are nanoseconds. */
#pragma once

#include "lib/analysis/hang/looks.h"
#include "lib/model/health.h"
#include "lib/model/operation.h"
#include "lib/model/rules.h"
#include "lib/symbols/site.h"

enum ct_hang_verdict {
    CT_HANG_FINISHED,
    CT_HANG_RUNNING,
    CT_HANG_DEADLOCK,
    CT_HANG_MISSING,
    CT_HANG_MISMATCH,
    CT_HANG_DEAD,
    CT_HANG_UNKNOWN,
    CT_HANG_NETWORK,
};

enum ct_hang_fate {
    CT_FATE_UNTRACED, /* no journal */
    CT_FATE_ALIVE,
    CT_FATE_FROZEN, /* exists, but none of its threads runs */
    CT_FATE_EXITED,
    CT_FATE_ABORTED, /* called MPI_Abort or the like */
    CT_FATE_DEAD,
    CT_FATE_SILENT, /* dead or frozen */
};

/* How a rank ended, unless it ran to its end. */
enum ct_hang_manner {
    CT_MANNER_NONE,
    CT_MANNER_UNKNOWN,
    CT_MANNER_STOPPED, /* by a signal that asks for it, such as SIGTERM */
    CT_MANNER_KILLED,  /* by SIGKILL */
    CT_MANNER_QUIT,    /* exited with an error, or without MPI_Finalize */
    CT_MANNER_CRASHED, /* by any other signal */
    CT_MANNER_RAISED,  /* an exception that Python did not catch */
};

/* How far a rank has got with an operation. */
enum ct_hang_stage {
    CT_STAGE_UNKNOWN, /* its journal is absent or has holes */
    CT_STAGE_ABSENT,
    CT_STAGE_ENTERED,  /* on the host */
    CT_STAGE_ENQUEUED, /* on a stream; nothing more is known */
    CT_STAGE_QUEUED,   /* on a stream, and not started */
    CT_STAGE_LAUNCHED, /* first on its stream and not finished: running, or waiting for another stream */
    CT_STAGE_STARTED,
    CT_STAGE_ABORTED, /* the rank aborted the communicator under it */
    CT_STAGE_FINISHED,
    CT_STAGE_COUNT,
};

enum ct_hang_place_kind {
    CT_PLACE_OUTSIDE, /* in the program's own code, after `function` */
    CT_PLACE_CALL,
    CT_PLACE_POLLING,
    CT_PLACE_STREAM,
};

/* Where a thread or a stream of a rank is. */
struct ct_hang_place {
    enum ct_hang_place_kind kind;
    const struct ct_process *process;
    const struct ct_location *thread; /* NULL for a stream */
    const struct ct_region *function; /* NULL if the thread has made no call */
    uint64_t site;
    int64_t since, duration;
    bool failed;             /* `function` returned an error */
    struct ct_misuse misuse; /* an argument of the call that MPI refuses, if `kind` is set; without `function` */

    struct ct_operation operation; /* what it waits for or last did, if operation.function is set; without `blas` */
    uint32_t other_operations;     /* that it also waits for */
    enum ct_hang_stage stage;
};

/* The stack of a thread of a rank, or of one of its child processes. */
struct ct_hang_stack {
    const struct ct_site *path; /* never NULL, but it may have no frames */
    struct ct_thread_stack seen;
    const struct ct_region *call; /* that it is in, or NULL */
};

struct ct_hang_rank {
    int32_t rank;
    const struct ct_process *process;
    enum ct_hang_fate fate;
    bool finalized;               /* has entered MPI_Finalize */
    struct ct_hang_place *places; /* the thread that tells most, then the others, then the head of each stream */
    struct ct_hang_stack *stacks; /* that of the user's code first */

    enum ct_hang_activity activity;
    int64_t usual; /* how long it usually stays where it is working now; 0 if it waits, or has not been there before */
    bool are_all_threads_seen; /* since it came to its places */
    bool has_free_thread;      /* one of them is in the user's code, and in no call */
};

static inline bool ct_hang_starts_mpi(const struct ct_hang_place *place)
{
    return place->function->op == CT_OP_INIT && place->function->library == CT_LIBRARY_MPI;
}

/* The exception that has ended the rank, or NULL. */
static inline const struct ct_thread_stack *ct_hang_exception_of(const struct ct_hang_rank *rank)
{
    return rank->stacks != NULL && rank->stacks->seen.is_exception ? &rank->stacks->seen : NULL;
}

/* A collective that some member has not finished. */
struct ct_hang_collective {
    const struct ct_comm *comm;
    const struct ct_region *function;
    uint64_t sequence;          /* 0 for MPI_Finalize, and for the creation of `comm` */
    enum ct_hang_stage *stages; /* beside comm->members */
    bool were_sizes_compared;   /* of all members */
};

/* The ranks that agree on a disputed argument. */
struct ct_hang_variant {
    int32_t *ranks;
    struct ct_hang_place example;
    bool as_before; /* the collective before this one had the same value */
};

enum ct_hang_finding_kind {
    CT_FINDING_MISMATCH, /* on an argument */
    CT_FINDING_ORDER,    /* a cycle of collectives of one library */
    CT_FINDING_CYCLE,
    CT_FINDING_GONE,     /* the culprit exited, finalized or left the communicator */
    CT_FINDING_LATE,     /* the culprit is alive and waits for nobody */
    CT_FINDING_ABORT,    /* the culprit ended the job */
    CT_FINDING_DEATH,    /* the culprit died before the others */
    CT_FINDING_KILLED,   /* the ranks died together */
    CT_FINDING_UNSEEN,   /* the chain ends at a rank whose journal is absent or has holes */
    CT_FINDING_INSIDE,   /* the chain ends in a call that waits for no rank */
    CT_FINDING_SLOW,     /* a long wait in a job that moves */
    CT_FINDING_REJECTED, /* the culprit ended in a call with an argument that MPI refuses */
    CT_FINDING_TRANSFER, /* data does not get from one culprit to the other */
};

/* A transfer that has stopped. */
struct ct_hang_transfer {
    const struct ct_process *from, *to;
    struct ct_operation operation; /* the receiver's */
    bool is_measured;              /* by NCCL's proxy. If not, `sent_bytes` are those of the whole message */
    bool holds_sender;
    bool is_of_silent_rank; /* nothing reaches its sender either */
    uint64_t sent_bytes, received_bytes;
    int64_t since, duration;
};

/* A GPU or a port that has reported errors. */
struct ct_hang_error {
    struct ct_health health;
    const struct ct_host *host;
    int32_t *ranks; /* that use the GPU */
};

struct ct_hang_finding {
    enum ct_hang_finding_kind kind;
    enum ct_hang_verdict verdict;
    bool certain; /* false if more time could still resolve it */
    int32_t *culprits;
    int32_t *suspects; /* worth a look, but not accused */
    int32_t *waiting;  /* held up by it, directly or not */
    int64_t waited;    /* the longest of their waits */

    /* One instance of it. Any of these may be NULL or empty. */
    int32_t rank;                                /* the culprit or suspect in it, or -1 */
    const struct ct_hang_place *cause;           /* where that rank is */
    const struct ct_hang_place *subject;         /* a wait for that rank */
    const struct ct_hang_collective *collective; /* that of the subject */
    const struct ct_hang_place **chain;          /* each waits for the next; in a cycle, the last for the first */
    const struct ct_hang_place *stray;           /* a message from `rank` that the subject does not match */
    const struct ct_hang_place *lock;            /* where a rank of the chain took a lock that another needs */
    bool has_free_thread;                        /* a thread that has made no call could still break the cycle */

    enum ct_argument argument;
    struct ct_hang_variant *variants;   /* the largest first */
    char imbalance[160];                /* what is wrong, if the argument is one of pairs */
    struct ct_hang_transfer *transfers; /* the chief one first */
    size_t cycle_count;
    int64_t outlived; /* how much longer than a dead culprit others lived; 0 if they did not */
};

struct ct_hang {
    enum ct_hang_verdict verdict;
    bool is_live;         /* some rank is still alive */
    bool is_urgent;       /* worth an alarm: the verdict is no pause of a rank that is seen to work, and no guess */
    int64_t quiet;        /* since any rank finished a call or a kernel */
    bool lacks_gpu_times; /* some rank has stream operations of which only the enqueueing is known */
    struct ct_hang_finding *findings;              /* the first one gives the verdict and the culprits */
    struct ct_hang_rank *ranks;                    /* by rank */
    const struct ct_hang_collective **collectives; /* the first unfinished one of each communicator */
    struct ct_hang_error *errors;
    struct ct_hang_state *state;
};

#define CT_HANG_DEFAULT_PATIENCE 2000000000

struct ct_hang_options {
    int64_t patience;     /* a shorter wait is taken for normal */
    uint64_t asked_at_ns; /* the date just before the trace was opened, or 0 */
};

/* All tasks of the trace's team call this, and the leader gets the result. It points into the trace. */
void ct_hang_analyze(struct ct_trace *trace, const struct ct_hang_options *options, struct ct_hang *hang);
void ct_hang_free(struct ct_hang *hang);

/* For a rank that has a journal. */
enum ct_hang_manner ct_hang_manner_of(const struct ct_hang *hang, const struct ct_hang_rank *rank);

/* Sorts a list of ranks, and drops repeats and negative ones. */
void ct_hang_ranks_settle(int32_t *ranks);
bool ct_hang_ranks_have(const int32_t *ranks, int32_t rank);
