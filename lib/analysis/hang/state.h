/* What the steps of the analysis share. One pass over the events keeps only what is open at their end; the graph of
 * waits is built from that, and findings are read off the graph. Lists are stb_ds arrays. */
#pragma once

#include <pthread.h>

#include "lib/analysis/hang/graph.h"
#include "lib/analysis/hang/pace.h"
#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/match/match.h"

#define CT_HANG_SECOND 1000000000LL
#define CT_HANG_ALL_LIBRARIES ((1U << CT_LIBRARY_COUNT) - 1)

/* A process may have lived this long past the last sign of it: with its spool, and with its journal file alone. */
#define CT_HANG_DEAD_MARGIN (CT_HANG_SECOND / 2)
#define CT_HANG_SILENT_MARGIN (5 * CT_HANG_SECOND / 2)

/* An operation, and the call or poll that waits for it. */
struct ct_await {
    struct ct_operation operation;
    const struct ct_region *function;
    uint64_t site;
};

struct ct_thread_end {
    struct ct_hang_place place; /* place.thread is NULL if this location is no thread, or made no call */
    uint32_t libraries;         /* a bit for each one that it has called */
    uint64_t call;              /* the id of the open call */
    struct ct_await *awaits;    /* of the open call, or of the last run of polls */
    struct ct_pace pace;
    struct ct_hang_place spin; /* the first of the reads of one remote value that it has made with nothing between */
    uint64_t spin_count;
    int64_t poll_end, poll_inside;
    uint64_t poll_count;
    struct ct_hang_instance *implied; /* that its call waits for, if that has no number */
    uint32_t node;
};

/* An operation that had not ended. */
struct ct_open {
    struct ct_hang_place place;
    uint64_t batch;                 /* equal for stream operations that may run side by side */
    uint64_t call;                  /* that launched it */
    const struct ct_location *from; /* its thread, or its stream's row */
    struct ct_hang_instance *instance;
    uint64_t paired_bytes; /* of the other endpoint */
    bool is_paired;
    bool is_behind;          /* on a stream, not known to run, and enqueued after another that is open */
    struct ct_open *partner; /* the other endpoint of a paired message, if that is open too */
    struct ct_open *head;    /* the first open one on its stream, if this one is behind it */
    uint32_t node;
};

/* The epochs that a process has had with one other member of a window, or with CT_PEER_ANY for a group that is unknown.
 */
struct ct_epochs {
    uint32_t window; /* its index */
    int32_t peer;
    uint64_t exposed, accessed, completed;
    bool is_exposing, is_accessing;
};

struct ct_process_end {
    struct ct_thread_end *threads; /* by location */
    struct ct_open **opens;        /* by id, after the pass */
    struct ct_hang_place *strays;  /* messages sent to it that no receive has been matched with */
    int64_t gpu_active;            /* the end of its last kernel, or 0 */
    uint32_t doubtful;             /* a bit per library whose operations could not be paired for sure */
    bool uses_mpi, has_untimed;
    bool is_stale;                        /* it lived on long after its journal stops */
    struct ct_hang_place finalize, abort; /* the call, if `function` is set */
    struct ct_hang_place *locks;          /* the calls that took those it holds */
    struct ct_epochs *epochs;
    struct ct_thread_look *looks;
    uint32_t nodes[CT_LIBRARY_COUNT];
};

struct ct_hang_instance {
    struct ct_hang_collective shown;
    struct ct_open **opens;       /* beside the members; NULL where it is not open */
    struct ct_hang_place example; /* of a member that entered */
    uint32_t arrived, lacking;
    bool lacks_only_progress; /* every member has begun it */
    uint32_t all, some;       /* nodes that need every lacking member, and one of them */
};

/* What one member did to a communicator besides using it. */
struct ct_membership {
    bool has_joined;
    struct ct_hang_place *left; /* on the heap */
};

struct ct_comm_end {
    struct ct_hang_instance **instances;
    struct ct_membership *members;    /* beside comm->members, as far as needed */
    struct ct_hang_instance *implied; /* its creation, or for MPI's world MPI_Finalize */
    struct ct_kept_match *kept;       /* during the pass, as are the next two */
    struct ct_operation agreed;       /* the last collective without a dispute */
    uint64_t disputed;                /* the number of the first with one, or 0 */
    uint32_t anyone;                  /* a node */
};

struct ct_hang_state {
    struct ct_trace *trace;
    const struct ct_trace_info *info;
    struct ct_hang_options options;
    struct ct_hang *hang;
    struct ct_process_end *processes; /* beside info->processes */
    struct ct_comm_end *comms;        /* beside info->comms */
    struct ct_hang_finding mismatch;  /* the earliest, if it has variants */
    int64_t mismatch_time;
    pthread_mutex_t lock;    /* of the communicators' `members`, during the pass */
    struct ct_open **probes; /* waits that are in no process's `opens` */
    struct ct_hang_links *links;
    struct ct_graph graph;
    uint32_t newcomers; /* a node that needs every rank that has not begun to start MPI */
};

static inline struct ct_process_end *ct_hang_end_of(const struct ct_hang_state *state, const struct ct_process *process)
{
    return &state->processes[process->index];
}

/* Whether the journal holds all that the process did in this library. */
static inline bool ct_hang_is_whole(const struct ct_hang_state *state, const struct ct_process *process,
                                    enum ct_library library)
{
    return ct_rule_is_whole(process, library) && !(ct_hang_end_of(state, process)->doubtful & 1U << library);
}

/* collect.c. All tasks make the pass, and the leader gets what it found. */
void ct_hang_collect(struct ct_trace *trace, struct ct_hang_state *state);

/* move.c. Writes or reads the threads and memberships of the sending task's processes. */
void ct_hang_move_processes(struct ct_hang_state *state, struct ct_wire *wire);

/* threads.c. Any thread of the pass takes events. What it keeps must be listed in move.c. */
void ct_hang_take_event(struct ct_hang_state *state, const struct ct_event *event);
void ct_hang_take_sample(struct ct_hang_state *state, const struct ct_event *event);
struct ct_hang_place ct_hang_place_in(const struct ct_event *call, enum ct_hang_place_kind kind);
void ct_hang_settle_threads(struct ct_hang_state *state);

/* progress.c */
bool ct_hang_works_alone(const struct ct_hang_place *place);
bool ct_hang_thread_is_moving(const struct ct_hang_state *state, const struct ct_thread_end *thread);
void ct_hang_describe_progress(const struct ct_hang_state *state, struct ct_hang_rank *rank);
bool ct_hang_is_urgent(const struct ct_hang_state *state);
bool ct_hang_gpu_is_moving(const struct ct_hang_state *state, const struct ct_process *process);

/* windows.c. The first runs in the pass, like threads.c. The last returns false if the call is none of its business. */
void ct_hang_take_window_call(struct ct_process_end *end, struct ct_thread_end *thread, const struct ct_event *call);
void ct_hang_settle_spin(struct ct_thread_end *thread);
bool ct_hang_link_window_wait(struct ct_hang_state *state, struct ct_thread_end *thread);

/* epochs.c. The second gives CT_NO_NODE if the operation is in no epoch, or nobody holds it up. */
void ct_hang_take_epoch_call(struct ct_process_end *end, const struct ct_event *call);
uint32_t ct_hang_need_of_epoch(struct ct_hang_state *state, const struct ct_process *process,
                               const struct ct_operation *operation);

/* opens.c. Only a message that matters need be taken. */
bool ct_hang_message_matters(const struct ct_endpoint *send, const struct ct_endpoint *receive);
enum ct_hang_stage ct_hang_stage_of(const struct ct_endpoint *endpoint);
void ct_hang_take_message(struct ct_hang_state *state, const struct ct_endpoint *send,
                          const struct ct_endpoint *receive);
struct ct_hang_place ct_hang_place_of(const struct ct_endpoint *endpoint);
struct ct_open *ct_hang_new_open(const struct ct_endpoint *endpoint);
struct ct_open *ct_hang_add_open(struct ct_hang_state *state, const struct ct_endpoint *endpoint);
void ct_hang_settle_opens(struct ct_hang_state *state);
struct ct_open *ct_hang_find_open(const struct ct_process_end *end, uint64_t id);
bool ct_hang_could_match(const struct ct_operation *send, const struct ct_operation *receive);
bool ct_hang_has_counterpart(const struct ct_hang_state *state, const struct ct_operation *operation);

/* instances.c */
bool ct_hang_is_surely_open(const struct ct_endpoint *endpoint);
void ct_hang_take_collective(struct ct_hang_state *state, const struct ct_comm *comm,
                             const struct ct_endpoint **members, const struct ct_operation *agreed);
void ct_hang_settle_instances(struct ct_hang_state *state);
const struct ct_hang_place *ct_hang_departure(const struct ct_hang_state *state, const struct ct_comm *comm,
                                              uint32_t member);
void ct_hang_instance_free(struct ct_hang_instance *instance);

/* mismatch.c. `agreed` is the collective before, if it had no dispute. */
void ct_hang_compare_collective(struct ct_hang_state *state, const struct ct_comm *comm,
                                const struct ct_endpoint *const *members, const struct ct_operation *agreed);
void ct_hang_compare_wildcards(struct ct_hang_state *state, const struct ct_process_end *end);
void ct_hang_compare_message(struct ct_hang_state *state, const struct ct_endpoint *send,
                             const struct ct_endpoint *receive);

/* fates.c */
void ct_hang_find_fates(struct ct_hang_state *state);

/* endings.c. `stall` is what the waits show, or NULL. */
bool ct_hang_find_ending(const struct ct_hang_state *state, const struct ct_hang_finding *stall,
                         struct ct_hang_finding *finding);

/* needs.c: the nodes that waits lead to. */
uint32_t ct_hang_need_member(struct ct_hang_state *state, const struct ct_comm *comm, uint32_t member);
uint32_t ct_hang_need_anyone(struct ct_hang_state *state, const struct ct_comm *comm);
uint32_t ct_hang_need_progress(struct ct_hang_state *state, const struct ct_comm *comm, uint32_t member);
uint32_t ct_hang_need_newcomers(struct ct_hang_state *state);
void ct_hang_link_instance(struct ct_hang_state *state, struct ct_hang_instance *instance);
void ct_hang_link_operation(struct ct_hang_state *state, struct ct_open *open);

/* waits.c */
void ct_hang_build_graph(struct ct_hang_state *state);

/* cycles.c and chains.c */
bool ct_hang_find_deadlock(const struct ct_hang_state *state, struct ct_hang_finding *finding);
bool ct_hang_find_possible_cycle(const struct ct_hang_state *state, struct ct_hang_finding *finding);
bool ct_hang_find_gone(const struct ct_hang_state *state, struct ct_hang_finding *finding);
bool ct_hang_find_stall(const struct ct_hang_state *state, struct ct_hang_finding *finding);
bool ct_hang_find_awaited(const struct ct_hang_state *state, struct ct_hang_finding *finding);

/* finding.c */
void ct_hang_set_subject(const struct ct_hang_state *state, uint32_t node, struct ct_hang_finding *finding);
void ct_hang_add_waiting(const struct ct_hang_state *state, const uint32_t *causes, const bool *stuck,
                         struct ct_hang_finding *finding);
bool ct_hang_is_step(const struct ct_node *node);
void ct_hang_acquit(struct ct_hang_finding *finding);                /* makes suspects of the culprits */
int32_t ct_hang_sole_accused(const struct ct_hang_finding *finding); /* or -1; it takes NULL */
void ct_hang_finding_free(struct ct_hang_finding *finding);
