/* What the parts of a resolver share. Arrays are of stb_ds. */
#pragma once

#include "lib/base/array.h"
#include "lib/base/heap.h"
#include "lib/base/memory.h"
#include "lib/format/signature.h"
#include "lib/resolve/imports.h"

#define CT_MAX_CALL_PARTS (1 << 16)   /* operations of one call */
#define CT_MAX_CALL_HANDLES (1 << 22) /* requests that one call names */
#define CT_MAX_REQUESTS (1 << 20)     /* open at once, per process */
#define CT_MAX_OPEN_RANGES (1 << 16)  /* likewise */
#define CT_MAX_FREE_LANES 256         /* for ranges that start and end anywhere */

struct ct_request;
struct ct_range;

struct ct_call_handle {
    uint64_t handle;
    struct ct_request *request; /* taken out of the table while this call holds it */
};

struct ct_completion {
    uint64_t bytes, source_and_tag;
    uint32_t position;
    bool is_cancelled;
};

/* An operation as it was recorded, with its handle looked up at the call's entry. */
struct ct_call_part {
    uint64_t words[CT_WORD_COUNT - 1];
    const struct ct_binding *object;
    uint32_t signatures[2];
    bool has_signatures;
    uint8_t op;
};

struct ct_open_call {
    const struct ct_function_info *function; /* NULL between calls */
    uint64_t id, site;
    int64_t begin;
    const struct ct_region *range;
    uint32_t details; /* a bit per enum ct_detail that was seen */
    uint32_t error;   /* with CT_DETAIL_FAILED */
    uint8_t lists;    /* a bit per list of its thread that it names */
    bool is_resumed;  /* `begin` is when a callback's call returned */
    int64_t earlier;  /* with that, the time of its earlier pieces */
    uint64_t request, created, status[2], misuse[3];
    struct ct_balance balance;
    struct ct_poll_tally polls;
    struct ct_request *message; /* of a matched receive */
    struct ct_call_part *parts;
    struct ct_call_handle *handles;
    size_t handles_taken;
    struct ct_completion *completions;
};

/* What an entry means when it comes while a call is open. */
enum ct_next_entry {
    CT_ENTRY_REPLACES, /* the thread has ended inside the call, and another has taken over the stream */
    CT_ENTRY_JOINS,
    CT_ENTRY_INTERRUPTS,
};

struct ct_resolver_thread {
    struct ct_journal_cursor *journal; /* NULL at its end */
    struct ct_record record;           /* the next one; at the end it seems a note, for which nobody looks ahead */
    uint32_t records_taken;            /* with that one */
    struct ct_ledger *ledger;          /* or NULL */
    uint32_t unit, launch_unit;        /* in the ledger: its last one, and that behind `launched` */
    const struct ct_location *location, *tracer_lane;
    int64_t busy_until, lane_busy_until; /* end of the last event on each */
    int64_t now;                         /* of its last record */
    int64_t launched;                    /* of a launch that nothing on its row has followed yet, or 0 */
    bool is_in_gap, follows_gap;
    uint8_t next_entry; /* enum ct_next_entry */
    uint8_t target;     /* the poll of the open run to which details belong; 0 is `call` */
    uint8_t named_list; /* the one that changes apply to */
    struct ct_open_call call;
    struct ct_open_call *joined;      /* the further polls of the open run */
    struct ct_open_call *interrupted; /* the calls that go on after the open one, the outermost first */
    struct ct_map *lists;             /* CT_MAX_LISTS of them, or NULL */

    struct ct_range *innermost; /* of those that it opened */
    const struct ct_region *range;
    uint64_t nested_domain; /* only one domain at a time nests on the thread itself */
    uint32_t nested_count;
    struct ct_range **popped; /* inside the open call, which they must outlast */
};

struct ct_requests {
    struct ct_map by_handle; /* to the newest of a ring */
    struct ct_slabs pool;
    size_t count;
    uint32_t era; /* rises whenever requests may have ended unseen */
    bool waits_are_hidden;
};

struct ct_ranges {
    struct ct_map stacks, started;
    struct ct_slabs pool;
    size_t count;
    struct ct_free_lane {
        const struct ct_location *location;
        bool is_used;
    } * lanes;
};

/* Parking moves a resolver and its threads, so nothing may keep a pointer to them unless ct_resolver_wake mends it. */
struct ct_resolver {
    struct ct_reading reading;
    struct ct_resolver_thread *threads;
    size_t thread_count, finished_count;
    struct ct_sample sample;
    struct ct_heap heap; /* of the threads, by the ticks of their next record */
    const struct ct_change *change, *changes_end;
    struct ct_map objects;                     /* by library and handle */
    struct ct_function_info *unknown_function; /* an array of one, once it is needed */
    struct ct_requests requests;
    struct ct_ranges ranges;
    struct ct_gpu_stage *gpu;       /* or NULL */
    int64_t paused_at, blind_since; /* or -1 */
    struct ct_imports *imports;     /* or NULL */
    int64_t end;
    bool is_finished;

    /* A run of polls whose events are being given out, one at a step. */
    struct ct_ending_run {
        bool has_more;
        size_t thread;
        int64_t end;
        uint32_t flags;
    } run;

    /* What one step made: at most one call, and then other events. The call and its operations lie in the reader's
     * room, or else in `own_call` and `own_operations`. */
    bool has_call;
    bool points_outside; /* the call uses `own_operations`, `blas` or `misuses` */
    struct ct_event *call, own_call;
    struct ct_operation *operations, *own_operations;
    size_t operation_count, operation_capacity;
    struct ct_blas_args *blas;
    struct ct_misuse *misuses;
    struct ct_event *queue;
    size_t queue_taken;
};

CT_INLINE int64_t ct_resolver_time(const struct ct_resolver *resolver, uint64_t ticks)
{
    int64_t time = ct_host_clock_time(&resolver->reading.clock, ticks);
    return time > 0 ? time : 0;
}

/* Samples are read as if by one more thread, the last. */
CT_INLINE bool ct_is_sampler(const struct ct_resolver_thread *thread)
{
    return thread->location == NULL;
}

CT_INLINE void ct_resolver_advance(struct ct_resolver_thread *thread)
{
    thread->records_taken++;
    if (CT_UNLIKELY(!ct_journal_cursor_next(thread->journal, &thread->record))) {
        ct_journal_cursor_close(thread->journal);
        thread->journal = NULL;
        thread->record.type = CT_RECORD_NOTE;
    }
}

CT_INLINE void ct_resolver_bind_object(struct ct_resolver *resolver, struct ct_binding *object)
{
    *ct_map_place(&resolver->objects, (struct ct_key){object->library, object->handle}) = object;
}

CT_INLINE bool ct_call_has(const struct ct_open_call *call, enum ct_detail detail)
{
    return (call->details >> detail) & 1;
}

CT_INLINE void ct_open_call_free(struct ct_open_call *call)
{
    arrfree(call->parts);
    arrfree(call->handles);
    arrfree(call->completions);
}

/* Frees an array of calls. */
CT_INLINE void ct_open_calls_free(struct ct_open_call **calls)
{
    for (size_t i = 0; i < arrlenu(*calls); i++)
        ct_open_call_free(&(*calls)[i]);
    arrfree(*calls);
}

void ct_resolver_grow_operations(struct ct_resolver *resolver);

/* Room for one more operation of the call that is ending. Earlier ones may move. */
CT_INLINE struct ct_operation *ct_resolver_add_operation(struct ct_resolver *resolver)
{
    if (CT_UNLIKELY(resolver->operation_count == resolver->operation_capacity))
        ct_resolver_grow_operations(resolver);
    return &resolver->operations[resolver->operation_count++];
}

/* Queues an event that is no call. */
void ct_resolver_emit(struct ct_resolver *resolver, enum ct_event_kind kind, const struct ct_location *location,
                      const struct ct_region *region, int64_t begin, int64_t end, uint32_t flags);

/* calls.c */
void ct_resolver_enter_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread,
                            const struct ct_record *record);
void ct_resolver_add_detail(struct ct_resolver *resolver, struct ct_resolver_thread *thread,
                            const struct ct_record *record);
void ct_resolver_leave_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end,
                            uint32_t flags);

/* For an entry that a CT_DETAIL_JOIN has announced. */
void ct_resolver_join_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread,
                           const struct ct_record *record);

/* Makes an event of the open call so far, and puts the call aside. The second takes it up again. */
void ct_resolver_interrupt_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time);
void ct_resolver_resume_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time);

/* runs.c. The poll of the open run that `target` names. If it is new, its `function` is NULL. */
struct ct_open_call *ct_runs_add_poll(struct ct_resolver_thread *thread);

/* Gives each poll of a run that ends its `begin`. */
void ct_runs_divide(const struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end);

/* Makes the first of the joined polls the open call. */
void ct_runs_take_next(struct ct_resolver_thread *thread);

/* lists.c. The handles are the words of a detail. */
void ct_lists_name(struct ct_resolver_thread *thread, struct ct_open_call *call, struct ct_list_detail list);
void ct_lists_add(struct ct_resolver_thread *thread, const uint64_t *handles);
void ct_lists_remove(struct ct_resolver_thread *thread, const uint64_t *handles);
void ct_lists_free(struct ct_resolver_thread *thread);

/* Adds what is in the call's lists to its handles. */
void ct_lists_expand(const struct ct_resolver_thread *thread, struct ct_open_call *call);

/* requests.c. Takes the requests that the open call names; if it is known to have returned, only those it finished. */
void ct_requests_bind(struct ct_resolver *resolver, struct ct_resolver_thread *thread, bool has_returned);

/* Adds the operations of a CT_CLASS_REQUEST call that is ending. */
void ct_requests_serve(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint32_t flags);

/* Files the operations of the call that is ending under its request or message handle. */
void ct_requests_post(struct ct_resolver *resolver, struct ct_resolver_thread *thread);
void ct_requests_bind_message(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint64_t handle);
void ct_requests_receive_message(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint32_t flags);

/* samples.c. Takes the sampler's next record. */
void ct_samples_read(struct ct_resolver *resolver);

/* Adds the persistent requests that are left to the misuses. */
void ct_requests_list_unfreed(struct ct_resolver *resolver);

/* misuse.c. Gives the event that was just made of the call its misuses. */
void ct_misuses_find(struct ct_resolver *resolver, const struct ct_open_call *call, uint32_t flags);

/* ranges.c */
void ct_ranges_note(struct ct_resolver *resolver, struct ct_resolver_thread *thread, const struct ct_record *note);
void ct_ranges_end_popped(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time);

/* Ends the ranges that the thread pushed, and with `all` those that it started too. */
void ct_ranges_cut(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time, bool all);
