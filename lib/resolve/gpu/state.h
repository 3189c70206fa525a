/* What the parts of the GPU stage share.
 *
 * An operation that was queued on a stream is a `run`. It rides on a `launch`: a true one, a graph node, or a stand-in
 * for a launch that nobody saw. A GPU record finds its launch by correlation and node id, and becomes `work`, which
 * waits until nothing earlier can come, and then is an event. */
#pragma once

#include <stb/stb_ds.h>
#include <sys/queue.h>

#include "lib/base/map.h"
#include "lib/base/memory.h"
#include "lib/resolve/gpu/stage.h"

/* How long work waits for others of the same delivery, and a launch for records before it stops holding others up. */
#define CT_GPU_HOLD_NS 200000000LL
#define CT_GPU_PATIENCE_NS 10000000000LL

/* Work that finishes is in the journal within this time. */
#define CT_GPU_DELIVERY_NS 2000000000LL

/* CUDA's handles up to this one name a default stream, which differs by device. This one also differs by thread. */
#define CT_GPU_PER_THREAD_STREAM 2

/* A checkpoint carries a launch of a graph with all its records, so it takes only the last few that may get more. */
#define CT_GPU_CARRIED_GRAPHS 4

/* Past these the oldest goes, which bounds memory. */
#define CT_GPU_MAX_LAUNCHES (1 << 18)
#define CT_GPU_MAX_WORK (1 << 17)
#define CT_GPU_MAX_CAPTURED (1 << 19)

/* One execution of an operation, or the captured operation that replays are copied from. */
struct ct_run {
    uint32_t references;
    uint32_t unit;     /* of the ledger, as all units here */
    bool is_described; /* its call has ended, so `operation` is set */
    bool is_submitted; /* and so has its group, so `cause` and `call_end` are set */
    bool is_planned;   /* the plugin has seen it */
    bool is_replay;
    struct ct_operation operation;
    struct ct_blas_args blas;
    struct ct_cause cause; /* the call that launched it; `launched` is that call's begin */
    int64_t call_end;
    struct ct_launch *launch; /* holds a reference to this run */

    uint64_t ticket, context;
    uint32_t open_tasks; /* whose times are still to come */
    bool has_started, has_finished, has_false_times;
    int64_t begin, end; /* by the plugin */

    /* Of a captured one: its replays whose tasks are still to come, and the one in the newest plan. */
    struct ct_run **replays;
    struct ct_run *newest_replay;
    uint64_t newest_plan;
};

enum ct_launch_role {
    CT_ROLE_LAUNCH, /* or one node in one launch of a graph */
    CT_ROLE_NODE,
    CT_ROLE_PLAN,   /* a launch that only the plugin saw */
    CT_ROLE_ABSENT, /* no launch was seen, so far */
};

struct ct_launch {
    struct ct_key key; /* correlation id and node id, while it is indexed */
    uint32_t references;
    uint32_t unit;
    uint8_t role; /* enum ct_launch_role */
    uint8_t kind; /* enum ct_launch_kind */
    bool is_replay;
    bool is_captured;    /* a launch that made a node instead of work */
    bool was_unfinished; /* when CUPTI was made to hand over its record */
    bool was_running;    /* the GPU had stamped its start, but not its end */
    bool is_indexed;
    bool has_record;
    bool is_planned;                 /* the plugin tells of all the collectives that it carries */
    bool is_untimed;                 /* a graph that was launched while CUPTI made no records */
    bool is_only_a_part;             /* a node that does not last as long as its operation */
    bool is_gathering;               /* a carrier whose `parts` are still coming */
    uint32_t device;                 /* plus 1; 0 if unknown */
    struct ct_gpu_thread *open_call; /* the thread, until the call that made it has ended */
    uint64_t serial;                 /* rises with each launch; the nodes of a replay share its launch's */
    uint64_t stream, context;
    struct ct_cause cause;
    struct ct_run **runs;
    struct ct_launch *carrier; /* see copies.c; a reference, unless it is this launch */
    struct ct_gpu_work **parts;

    int64_t touched;
    struct ct_launch_list *list; /* holds a reference */
    TAILQ_ENTRY(ct_launch) link;
};
TAILQ_HEAD(ct_launch_list, ct_launch);

/* Locations for what may overlap: each event takes the first lane that is free. */
struct ct_lanes {
    char name[48];
    uint32_t device, context, stream;
    struct ct_lane {
        const struct ct_location *location;
        int64_t end, true_end; /* with and without corrections */
    } * lanes;
};

struct ct_gpu_work {
    int64_t begin, end, arrived;
    uint64_t order;
    uint32_t flags; /* enum ct_event_flag */
    enum ct_copy_direction direction;
    uint64_t bytes, blocks;
    const struct ct_region *region;
    struct ct_lanes *row;
    struct ct_launch *launch; /* a reference, or NULL */
    struct ct_gpu_work *next;
};

/* A stream as the program names it. */
struct ct_queue {
    struct ct_lanes timed, untimed;
    uint64_t finished_serial; /* of the newest launch that is known to have finished */
    uint64_t stuck_serial;    /* at the end, of the oldest that had not; else 0 */
};

struct ct_gpu_thread {
    uint32_t group_depth;
    uint32_t group_unit, announcement_unit;
    struct ct_run **group;
    struct ct_run *ticketed;     /* the open call's */
    struct ct_launch **launches; /* made by the open call */
    struct ct_gpu_work **held;   /* finished work of the open call */
    struct ct_launch *newest;    /* launch or node that no plan has taken */
    uint64_t next_context;       /* NCCL has announced a kernel, which has not been seen yet */
    bool is_programs;            /* it has called a wrapped library, which NCCL's own threads never do */
    uint64_t plan;
    struct ct_launch *plan_launch;
};

/* CUPTI or the plugin starts or stops to time work. */
struct ct_gpu_switch {
    int64_t time;
    bool is_cuptis, is_on;
    bool ends_records; /* of what has been launched */
};

struct ct_gpu_stage {
    struct ct_reading *reading;
    struct ct_ledger *ledger; /* or NULL */
    int64_t now;
    bool is_finished;
    bool has_cupti, has_task_times;
    struct ct_gpu_switch *switches; /* of which `switches_done` are past */
    size_t switches_done;
    uint32_t first_device; /* stands for one that is unknown */
    uint64_t serial;
    struct ct_gpu_thread **threads; /* by the index of their location */

    struct ct_map index;
    struct ct_launch_list fresh;      /* launched lately, with no record yet */
    struct ct_launch_list lingering;  /* older, or may get further records */
    struct ct_launch_list unlaunched; /* NCCL may still launch them on another thread */
    size_t launch_count;
    int64_t last_expiry;
    struct ct_launch **carriers; /* that are gathering */

    struct ct_map nodes, graphs;
    struct ct_run **captured;

    struct ct_map tickets; /* to runs, without a reference */
    struct ct_map tasks, clocks;
    struct ct_gpu_transfers *transfers; /* NULL unless someone listens */

    struct ct_lanes **streams; /* as CUPTI names them */
    struct ct_kernel *kernels;
    const struct ct_region *fixed_regions[20];
    struct ct_map queues;
    uint32_t named_queue_count;

    struct ct_gpu_work *first_in_order, *last_in_order; /* most work comes in order, and needs no heap */
    struct ct_gpu_work **heap;
    size_t waiting_count;
    struct ct_slabs work_pool, launch_pool;
    struct ct_event event;
    struct ct_operation *operations;
    struct ct_run **shown; /* the runs of `event` */
};

CT_INLINE struct ct_key ct_gpu_key(uint64_t number)
{
    return (struct ct_key){.low = number};
}

/* launch.c: the lifetime of runs and launches. `hold` takes a reference, and `drop` gives one up and takes NULL. */
struct ct_run *ct_run_new(void);
struct ct_run *ct_run_hold(struct ct_run *run);
void ct_run_drop(struct ct_gpu_stage *stage, struct ct_run *run);
void ct_runs_drop(struct ct_gpu_stage *stage, struct ct_run ***runs);
void ct_run_move(struct ct_gpu_stage *stage, struct ct_run *run, struct ct_launch *launch);
struct ct_launch *ct_launch_new(struct ct_gpu_stage *stage, enum ct_launch_role role, const struct ct_cause *cause);
struct ct_launch *ct_launch_stand_in(struct ct_gpu_stage *stage, const struct ct_run *run);
struct ct_launch *ct_launch_hold(struct ct_launch *launch);
void ct_launch_drop(struct ct_gpu_stage *stage, struct ct_launch *launch);
void ct_launch_list(struct ct_gpu_stage *stage, struct ct_launch *launch, struct ct_launch_list *list);
void ct_launch_index(struct ct_gpu_stage *stage, struct ct_launch *launch, uint64_t correlation, uint64_t node);
struct ct_launch *ct_launch_find(struct ct_gpu_stage *stage, uint64_t correlation, uint64_t node);
void ct_launch_forget(struct ct_gpu_stage *stage, struct ct_launch *launch);

/* calls.c: follows calls and the launches that they make. */
struct ct_gpu_thread *ct_gpu_thread(struct ct_gpu_stage *stage, const struct ct_location *location);
void ct_gpu_add_launch(struct ct_gpu_stage *stage, struct ct_launch *launch);
void ct_gpu_note_launch(struct ct_gpu_stage *stage, const uint64_t *word, const struct ct_cause *origin);
void ct_gpu_take_call(struct ct_gpu_stage *stage, const struct ct_event *call, struct ct_operation *operations);
void ct_gpu_reset_thread(struct ct_gpu_stage *stage, struct ct_gpu_thread *thread, uint32_t flags);

/* choose.c: which launch carried an operation, where the plugin does not tell. */
bool ct_run_needs_nccl_kernel(const struct ct_run *run);
struct ct_launch *ct_gpu_choose(struct ct_gpu_stage *stage, const struct ct_run *run, struct ct_run **batch,
                                struct ct_launch **launches);
void ct_gpu_await_launch(struct ct_gpu_stage *stage, struct ct_launch *stand_in);
void ct_gpu_claim(struct ct_gpu_stage *stage, struct ct_launch *kernel);
void ct_gpu_unclaim(struct ct_gpu_stage *stage, struct ct_launch *kernel);

/* copies.c: collectives on the copy engines. Work that has a record goes through `deliver`. */
void ct_gpu_join_copies(struct ct_gpu_stage *stage, struct ct_launch *carrier, struct ct_launch **launches);
void ct_gpu_deliver(struct ct_gpu_stage *stage, struct ct_gpu_work *work);
void ct_gpu_settle_copies(struct ct_gpu_stage *stage, bool is_final);

/* graphs.c */
void ct_gpu_keep_captured(struct ct_gpu_stage *stage, struct ct_run *run);
void ct_gpu_note_node(struct ct_gpu_stage *stage, const uint64_t *word, const struct ct_cause *origin);
void ct_gpu_note_clone(struct ct_gpu_stage *stage, const uint64_t *word);
void ct_gpu_launch_graph(struct ct_gpu_stage *stage, const struct ct_launch *launch, uint64_t graph);
struct ct_launch *ct_gpu_find_replay(struct ct_gpu_stage *stage, uint64_t correlation, uint64_t node);
struct ct_run *ct_gpu_replay_run(struct ct_gpu_stage *stage, const struct ct_run *captured, struct ct_launch *launch);
void ct_gpu_free_graphs(struct ct_gpu_stage *stage);

/* plugin.c */
void ct_gpu_note_plugin(struct ct_gpu_stage *stage, const struct ct_record *note, const struct ct_cause *origin);
void ct_gpu_hold_tasks(struct ct_gpu_stage *stage);
void ct_gpu_free_plugin(struct ct_gpu_stage *stage);

/* transfers.c: what NCCL's proxy tells. */
void ct_gpu_expect_transfers(struct ct_gpu_stage *stage, struct ct_run *run, uint64_t number, uint64_t context);
void ct_gpu_note_transfer(struct ct_gpu_stage *stage, const struct ct_record *note);
void ct_gpu_free_transfers(struct ct_gpu_stage *stage);

/* records.c: CUPTI's records. */
void ct_gpu_note_work(struct ct_gpu_stage *stage, const struct ct_record *note);

/* uncovered.c: launches that CUPTI does not time. */
void ct_gpu_expire(struct ct_gpu_stage *stage);
void ct_gpu_retire(struct ct_gpu_stage *stage, struct ct_launch *launch, uint32_t flags);
void ct_gpu_retire_all(struct ct_gpu_stage *stage);
void ct_gpu_stop_cupti(struct ct_gpu_stage *stage, bool ends_records);
void ct_gpu_hold_launches(struct ct_gpu_stage *stage);
void ct_gpu_find_stuck(struct ct_gpu_stage *stage);
void ct_gpu_mark_finished(struct ct_gpu_stage *stage, const struct ct_launch *launch);

/* names.c: regions and locations. */
void ct_gpu_define_name(struct ct_gpu_stage *stage, const struct ct_record *definition);
struct ct_lanes *ct_gpu_stream(struct ct_gpu_stage *stage, uint64_t number);
uint32_t ct_gpu_device(struct ct_gpu_stage *stage, const struct ct_run *run);
struct ct_queue *ct_gpu_queue(struct ct_gpu_stage *stage, const struct ct_launch *launch);
struct ct_lanes *ct_gpu_queue_row(struct ct_gpu_stage *stage, const struct ct_launch *launch, bool is_timed);
const struct ct_region *ct_gpu_work_region(struct ct_gpu_stage *stage, unsigned note_kind, uint64_t detail);
const struct ct_region *ct_gpu_plan_region(struct ct_gpu_stage *stage);
const struct ct_region *ct_gpu_copies_region(struct ct_gpu_stage *stage);
void ct_gpu_free_names(struct ct_gpu_stage *stage);

/* output.c: work becomes events. */
struct ct_gpu_work *ct_gpu_work_new(struct ct_gpu_stage *stage, struct ct_launch *launch);
void ct_gpu_work_free(struct ct_gpu_stage *stage, struct ct_gpu_work *work);
void ct_gpu_work_submit(struct ct_gpu_stage *stage, struct ct_gpu_work *work);
void ct_gpu_discard_work(struct ct_gpu_stage *stage);
const struct ct_event *ct_gpu_next_event(struct ct_gpu_stage *stage);
