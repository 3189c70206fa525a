/* The events of one process, with handles, requests and the links from calls to GPU work resolved. */
#pragma once

#include "lib/format/args.h"
#include "lib/format/gpu_records.h"
#include "lib/model/sample.h"
#include "lib/model/trace.h"

enum ct_region_kind {
    CT_REGION_FUNCTION,
    CT_REGION_RANGE, /* or mark */
    CT_REGION_KERNEL,
    CT_REGION_COPY,
    CT_REGION_MEMSET,
    CT_REGION_MIGRATION,
    CT_REGION_TRACER, /* a stall, a pause, or missing records */
};

#define CT_STALL_NAME "waiting for the journal" /* of a CT_REGION_TRACER */

/* What a function does beyond its operation. */
enum ct_trait {
    CT_TRAIT_AWAITS_DEVICE = 1 << 0, /* waits for the work of every stream */
    CT_TRAIT_AWAITS_STREAM = 1 << 1, /* waits for the work of the stream that it is given */
    CT_TRAIT_ABANDONS_WORK = 1 << 2, /* ends a communicator without finishing what was queued on it */
    CT_TRAIT_ENDS_WORLD = 1 << 3,    /* MPI_Finalize, and not the end of a session */

    /* These follow from the other fields of the region. See activity.h. */
    CT_TRAIT_COMMUNICATES = 1 << 4,
    CT_TRAIT_STARTS_UP = 1 << 5,
    CT_TRAIT_SHUTS_DOWN = 1 << 6,
};

/* A name in the timeline. One per kind and name in the whole trace, valid until ct_trace_close. */
struct ct_region {
    uint32_t index; /* dense, in order of first sight */
    enum ct_region_kind kind;
    const char *name; /* kernels are demangled */
    enum ct_library library;
    enum ct_op op;   /* of a function */
    uint32_t flags;  /* of a function: enum ct_flag */
    uint32_t traits; /* of a function: enum ct_trait */
};

enum ct_location_kind {
    CT_LOCATION_THREAD,
    CT_LOCATION_STREAM,
    CT_LOCATION_LANE, /* holds what would not nest on a thread, such as ranges that overlap or cross threads */
};

#define CT_MAX_LOCATIONS 65536 /* per process */

/* A row of the timeline. Resolvers find them as they read, in the same order each time. Valid until ct_trace_close. */
struct ct_location {
    uint32_t index; /* dense within the process; 0 is a thread */
    enum ct_location_kind kind;
    const struct ct_process *process;
    const char *name;
    uint32_t device, context, stream; /* of a stream */
};

enum ct_phase {
    CT_PHASE_WHOLE,    /* begins and ends within this event; in a call that was cut short, it only began */
    CT_PHASE_POST,     /* non-blocking: begins here. Each START of a persistent request is one */
    CT_PHASE_COMPLETE, /* ends here; repeats the POST, with the true peer, tag and size */
    CT_PHASE_CANCEL,   /* ends here without having happened */
    CT_PHASE_RELEASE,  /* its request was freed, so its end is unknown; a send still happens */
    CT_PHASE_AWAIT,    /* a wait that was cut short, or a run of failed polls, was waiting for it; repeats the POST */
    CT_PHASE_ENQUEUE,  /* queued on a stream, or captured. Each time it runs it is a WHOLE in a CT_EVENT_GPU */
};

/* Operations that CUDA graphs replay are counted apart from the others, from this `sequence` on. */
#define CT_FIRST_REPLAY 1000000000000001ULL

/* Which sums of struct ct_balance an operation has. */
enum ct_balance_part {
    CT_BALANCE_SIZES = 1 << 0,
    CT_BALANCE_TYPES = 1 << 1,
};

/* One operation. Those with MPI_PROC_NULL, and those of failed calls, are left out. A matched probe and its receive
 * appear as the POST and the COMPLETE of one CT_OP_RECV. Polls that found nothing have only AWAITs. A transfer that
 * has no request (MPI_Put, NVSHMEM's nbi forms) is WHOLE, with CT_FLAG_NONBLOCKING. */
struct ct_operation {
    enum ct_op op;
    enum ct_phase phase;
    uint32_t flags;                   /* enum ct_flag, with CT_FLAG_COLLECTIVE wherever it applies */
    const struct ct_region *function; /* the one that the program called to begin it */
    const struct ct_comm *comm;       /* NULL if it has none, or if it is unknown */
    int32_t self;                     /* this member's position in comm->members */
    int32_t peer;                     /* position of the peer or root there; or CT_PEER_NONE, CT_PEER_ANY */
    int32_t tag;
    uint8_t type, reduction;
    /* Earlier operations of this process may be missing (see `incomplete`), so its sequence and partner are a guess. */
    bool is_doubtful;
    uint8_t balance; /* enum ct_balance_part */
    /* Of a persistent collective or a partitioned message: the how-manieth start, from 1. Else 0. Ranks may start these
     * in any order, so `sequence` is that of the call which prepared it, and the two together name one run. */
    uint32_t round;
    uint64_t count;
    /* What totals add up: the size of a message, transfer or allocation (for a receive that has not ended, of its
     * buffer); for a collective the size as nccl-tests prints it; for BLAS the bytes touched. */
    uint64_t bytes;
    uint64_t send_block, recv_block; /* collective: bytes of the two blocks of struct ct_args */
    /* Collective: bytes as if each rank exchanged directly with the others. With CT_FLAG_VARYING, its own share too. */
    uint64_t sent, received;
    uint64_t extra; /* as in struct ct_args, for CT_FLAG_OFFSET and CT_FLAG_IN_KERNEL; with a `balance`, its surplus */
    /* See lib/format/signature.h. In a collective, `signature` belongs to the side that `type` describes. */
    uint64_t size_balance;
    uint32_t type_balance, signature, recv_signature, element_size;
    /* Collective: the how-manieth on `comm`. Message on a stream: the how-manieth between these two members in this
     * direction. From 1; 0 while captured. */
    uint64_t sequence;
    uint64_t id;                     /* the same in all its phases; rises within the process; never 0 */
    int64_t posted;                  /* begin of the call that began it */
    uint64_t site;                   /* of that call */
    uint64_t stream;                 /* raw handle, with CT_FLAG_ON_STREAM */
    const struct ct_comm *created;   /* by CT_OP_CREATE or CT_OP_FILE_OPEN */
    const struct ct_blas_args *blas; /* of CT_OP_BLAS */
    /* NCCL, in a CT_EVENT_GPU. NULL or 0 where unknown. */
    const char *algorithm, *protocol;
    uint32_t channels;
    int64_t gpu_begin, gpu_end; /* its own time, inside a kernel that carried several */
};

enum ct_event_kind {
    CT_EVENT_CALL,        /* on a thread, from `begin` to `end`; nothing nests inside it */
    CT_EVENT_RANGE_BEGIN, /* at `begin`, which equals `end`. Ranges always nest on their location, and always end */
    CT_EVENT_RANGE_END,   /* at `end`; `begin` is that of the range */
    CT_EVENT_MARK,        /* at `begin`, which equals `end` */
    CT_EVENT_GPU,         /* on a stream, from `begin` to `end`: kernel, copy, memset or migration */
    CT_EVENT_TRACER,      /* on a thread or lane, from `begin` to `end`: see CT_REGION_TRACER */
    CT_EVENT_SAMPLE,      /* at `end`, which equals `begin`; it has no region. Only after ct_resolver_add_samples */
};

enum ct_event_flag {
    CT_EVENT_CUT_SHORT = 1 << 0, /* still open where the journal ends; `end` is the process's, or the gap's begin */
    CT_EVENT_FAILED = 1 << 1,    /* or abandoned by an exception */
    /* A stream operation that no GPU record covers. It lies on a stream location of its own, at the time of the call
     * that launched it, and `region` is that function. Its duration is no GPU time. */
    CT_EVENT_UNTIMED = 1 << 2,
    CT_EVENT_REPLAYED = 1 << 3,      /* part of a CUDA graph; `cause` is the captured call */
    CT_EVENT_NOT_STARTED = 1 << 4,   /* with UNTIMED: there is evidence that it was still queued at the end */
    CT_EVENT_STILL_POLLING = 1 << 5, /* part of a run of failed polls that is the last thing its thread did */
    CT_EVENT_GAP = 1 << 6,           /* a CT_EVENT_TRACER in whose time records were dropped or damaged */
    /* Timed by NCCL's plugin alone, which takes the end from one thread of the kernel. Others, such as those that
     * receive, may have gone on for any length of time. */
    CT_EVENT_MAY_END_LATER = 1 << 9,
    /* With FAILED: the library had accepted the call, so it keeps its operations. */
    CT_EVENT_BROKE_OFF = 1 << 11,
    CT_EVENT_STALL = 1 << 10,         /* a CT_EVENT_TRACER in which the thread waited for its journal to be written */
    CT_EVENT_BLIND = 1 << 15,         /* a CT_EVENT_TRACER that lacks only the program's kernels: see blind.h */
    CT_EVENT_FOUND_NOTHING = 1 << 14, /* a poll, or a run of them */
    /* A call in which a callback of the program makes calls comes in pieces, between those. All but the last piece are
     * INTERRUPTED, and all but the first are RESUMED. The first counts the call, and the last has its operations. If
     * the thread stops inside one of the callback's calls, there is no last piece. */
    CT_EVENT_INTERRUPTED = 1 << 7,
    CT_EVENT_RESUMED = 1 << 8,
};

/* Whether a call with these flags failed before it had any effect. */
static inline bool ct_was_refused(uint32_t flags)
{
    return (flags & (CT_EVENT_FAILED | CT_EVENT_BROKE_OFF)) == CT_EVENT_FAILED;
}

/* How far the operations of a CT_EVENT_GPU got, by its flags. Evidence from CUPTI is up to 2 s older than the end.
 *     none of those below    finished
 *     CUT_SHORT              started at `begin`, and not finished; only NCCL's plugin can tell this
 *     UNTIMED | CUT_SHORT    launched, and not finished although all earlier kernels of its stream are: running, or
 *                            waiting for another stream
 *     UNTIMED | NOT_STARTED  never launched, or queued behind work that had not finished
 *     UNTIMED                launched; nothing more is known */

/* Where GPU work came from. */
struct ct_cause {
    const struct ct_location *location; /* the launching thread; NULL if unknown */
    int64_t launched;                   /* never after the work's begin */
    uint64_t call;                      /* id of the wrapped call; 0 if the program launched it itself */
    const struct ct_region *function;   /* of that call; for a group of operations, its end */
    uint64_t site;
    const struct ct_region *range; /* innermost NVTX range at the launch, or NULL */
};

/* Something that is wrong with a call. */
struct ct_misuse {
    enum ct_misuse_kind kind;
    const struct ct_region *function; /* or NULL: the other call that it concerns */
    uint64_t site;                    /* of that call, if it is known */
    uint64_t words[2];
};

/* Its pointers to operations and misuses hold until the resolver's next event. */
struct ct_event {
    enum ct_event_kind kind;
    uint32_t flags; /* enum ct_event_flag */
    const struct ct_location *location;
    const struct ct_region *region;
    int64_t begin, end;
    const struct ct_operation *operations;
    uint32_t operation_count;

    /* CALL */
    uint64_t id;                   /* rises within the process; never 0 */
    uint64_t site;                 /* for ct_site_find */
    uint64_t calls;                /* 1, or the length of a run of polls; one less if it is RESUMED */
    int64_t inside;                /* time in the library: end - begin, less the time between folded polls */
    int64_t earlier;               /* RESUMED: the `inside` of its earlier pieces; else 0 */
    const struct ct_region *range; /* innermost open NVTX range, or NULL */
    const struct ct_misuse *misuses;
    uint32_t misuse_count;

    /* GPU */
    struct ct_cause cause;
    const char *pattern; /* "gather", "scatter", "all-to-all" or "ring shift" for such a group; else NULL */
    uint64_t bytes;      /* of a copy, memset or migration */
    uint64_t blocks;     /* of a kernel */
    enum ct_copy_direction direction;

    /* SAMPLE. The location is that of the thread, or the process's first if the thread has recorded nothing. */
    const struct ct_sample *sample;
};

/* Whether a call stands for polls, and the time between them. */
static inline bool ct_event_is_folded(const struct ct_event *call)
{
    return call->calls > 1 || call->inside != call->end - call->begin;
}

/* A run of polls becomes a CT_EVENT_CALL for each function and call site in it. These come one right after another and
 * share out the run's time, so only the end of the last is in order with other threads. A short run does not await
 * every request that it was given, but one that is STILL_POLLING does, and so does a wait that was cut short.
 *
 * On each location events come in order of time and do not overlap, but for the nesting of ranges. Events of different
 * threads come in order of their `end`. GPU events come later than their cause, in order of their `begin` wherever
 * the journal allows. Memory does not grow with the length of the run. Each thread may use resolvers of its own. */
struct ct_resolver;
struct ct_resolver *ct_resolver_open(struct ct_trace *trace, const struct ct_process *process);
const struct ct_event *ct_resolver_next(struct ct_resolver *resolver); /* NULL at the end */
void ct_resolver_close(struct ct_resolver *resolver);

/* Room for events that are read at once. It starts zeroed, and may serve one resolver after another. It fits in the
 * processor's first cache. */
#define CT_ROOM_EVENTS 40
struct ct_event_room {
    struct ct_event events[CT_ROOM_EVENTS];
    struct ct_operation operations[2 * CT_ROOM_EVENTS];
    size_t to_clear; /* so many events have fields set that a call leaves alone */
};

/* Reads at least one event and at most `most`, and returns how many; 0 at the end. They hold until the room or the
 * resolver is next used. */
size_t ct_resolver_read(struct ct_resolver *resolver, struct ct_event_room *room, size_t most);

/* Events of one process that follow each other, and that are all selected or all not. None is a sample. */
struct ct_batch {
    const struct ct_process *process;
    bool is_selected;
    const struct ct_event *first, *end;
};

/* Asks for samples too, before the first event is read. They come in order with the `end` of the threads' other events.
 * So one that falls between two calls comes between them, and one that falls inside a call comes before it. */
void ct_resolver_add_samples(struct ct_resolver *resolver);

/* No event that is still to come begins before this time, but for ranges, and for GPU work whose record is overdue. */
int64_t ct_resolver_earliest(const struct ct_resolver *resolver);

/* A resolver needs some 100 KiB for each thread while it is read. Parked, it keeps only what is open, and its last
 * event is gone. Each of these frees what it is given. */
struct ct_parked_resolver *ct_resolver_park(struct ct_resolver *resolver);
struct ct_resolver *ct_resolver_wake(struct ct_parked_resolver *parked);

/* What COMMTRACE_KEEP summed up of the calls and GPU work that it dropped. Add these to the events for exact totals. */
struct ct_total {
    const struct ct_region *region; /* several totals may have the same */
    enum ct_op op;                  /* of the operations behind `bytes`, if any */
    uint64_t calls, operations, gpu_runs;
    int64_t host_ns, gpu_ns;
    uint64_t bytes, flops;
    bool flops_are_timed; /* their time is in the `gpu_ns` of some total */
    uint64_t site;
    /* For operations on a communicator: where the bytes went. Else NULL and CT_PEER_NONE. */
    const struct ct_comm *comm;
    int32_t peer;
    uint64_t messages; /* sent, or one-sided transfers */
    uint8_t role;      /* enum ct_amount_role */
};
const struct ct_total *ct_trace_dropped_totals(struct ct_trace *trace, const struct ct_process *process, size_t *count);
