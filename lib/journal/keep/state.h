/* The inside of a fold. merge.c feeds it the records of all threads in order of time. calls.c gathers them into units,
 * and adds a unit to the totals (totals.c) once nothing holds it: no request (requests.c), no GPU work (launches.c,
 * plans.c). checkpoint.c writes the totals and the units that are still held. All of it runs on the drain thread. */
#pragma once

#include <sys/queue.h>
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits(key, length))
#include <uthash.h>

#include "lib/format/checkpoint.h"
#include "lib/format/decoder.h"
#include "lib/format/gpu_records.h"
#include "lib/format/records.h"
#include "lib/journal/keep/fold.h"

#define CT_FOLD_MAX_STREAMS 65536
#define CT_FOLD_MAX_UNITS 65536
#define CT_FOLD_MAX_NAME 256
#define CT_FOLD_LAUNCHES 32768
#define CT_FOLD_TICKETS 8192

struct ct_unit_record {
    uint8_t type; /* enum ct_record_type */
    uint32_t kind;
    uint64_t time, site;
    struct ct_words words;
};

/* GPU work that has been launched, or a node of a graph. */
struct ct_launch {
    uint64_t id; /* of the correlation or node */
    uint64_t site;
    uint32_t function;
    struct ct_unit *unit; /* which it holds, or NULL */
    struct ct_unit *plan; /* follows `unit`; or NULL */
};

/* What NCCL's plugin tells of one kernel. */
struct ct_plan {
    uint64_t number;
    uint64_t begin, end; /* on the GPU's clock; 0 if unknown */
    struct ct_unit *leader;
    bool is_replay, has_false_times;
};

enum ct_unit_kind {
    CT_UNIT_RECORDS, /* a call, a group of calls, or a note */
    CT_UNIT_WORK,    /* the note of finished GPU work */
    CT_UNIT_PLAN,    /* copies of the entries of the calls that a kernel carries; never written */
};

/* Records that are carried or dropped together. */
struct ct_unit {
    TAILQ_ENTRY(ct_unit) link; /* among its stream's units, or the spare ones */
    struct ct_fold_stream *stream;
    uint32_t holds;
    uint32_t count, capacity;
    struct ct_unit_record *records;
    char *name;                /* of a range */
    struct ct_unit *followers; /* it holds them, newest first */
    struct ct_unit *older;     /* the next open range, or the next follower */
    enum ct_unit_kind kind;
    bool is_follower;
    union {
        struct ct_launch cause; /* of CT_UNIT_WORK */
        struct ct_plan plan;
    };
};
TAILQ_HEAD(ct_unit_list, ct_unit);

struct ct_fold_stream {
    uint32_t id;
    struct ct_unit_list units; /* in order of time */
    struct ct_unit *current;   /* the open call or group, or NULL */
    struct ct_unit *last;      /* its last call that did something, which tells where it stopped; held, or NULL */
    uint32_t entry;            /* where the open call begins in it */
    bool in_call;
    uint32_t group_depth;
    struct ct_unit *pushed; /* its open ranges, newest first */
    uint64_t newest_launch; /* the correlation id of its last kernel, until a plan takes that */
    struct ct_unit *plan;   /* the last one that it announced, while that is held; or NULL */

    /* Where reading goes on. */
    uint32_t chunk, offset;
    struct ct_decoder *decoder;
    bool is_begun, has_next;
    struct ct_record next;
    struct ct_fold_chunk *input, *input_end; /* during ct_fold_read */
};

struct ct_fold_function {
    uint8_t library, op;
    uint32_t flags;
};

struct ct_total_entry {
    struct ct_total_key {
        uint64_t kind;
        uint64_t words[CT_TOTAL_KEYS];
    } key;
    uint64_t sums[CT_TOTAL_SUMS];
    UT_hash_handle hh;
};

/* A call of NCCL that its plugin has named. */
struct ct_ticket {
    uint64_t number;
    struct ct_unit *unit; /* which it holds, or NULL */
    uint32_t entry;
};

struct ct_fold {
    struct ct_total_entry *totals;
    size_t message_totals;
    uint64_t doubts[CT_DOUBT_COUNT];
    uint64_t time;
    bool has_cupti, has_task_times;

    struct ct_fold_object *objects;
    uint64_t object_count;
    struct ct_handle *handles;
    struct ct_request *spare_requests;
    struct ct_node *nodes;
    struct ct_captured *captured;
    struct ct_task *tasks;
    struct ct_context *contexts;
    struct ct_unit *started; /* open ranges that belong to no thread */
    struct ct_unit_list spare_units;
    size_t unit_count;
    uint32_t stream_count; /* above every id in use */

    /* Large, and touched only as far as they are used. */
    struct ct_fold_function functions[CT_KEY_LIMIT];
    struct ct_fold_stream *streams[CT_FOLD_MAX_STREAMS];
    struct ct_fold_stream *active[CT_FOLD_MAX_STREAMS];
    struct ct_launch launches[CT_FOLD_LAUNCHES]; /* by correlation id, which counts up */
    struct ct_ticket tickets[CT_FOLD_TICKETS];   /* likewise */
    struct ct_slot slots[CT_SLOT_COUNT];
    uint8_t scratch[CT_CHUNK_CAPACITY];
};

/* One operation of a call. */
struct ct_fold_operation {
    uint32_t function;
    uint64_t site, time;
    enum ct_op op;
    uint32_t flags;
    const uint64_t *words;
};

/* definitions.c */
void ct_fold_define(struct ct_fold *fold, const struct ct_record *definition);
uint64_t ct_fold_find_object(const struct ct_fold *fold, const struct ct_fold_operation *operation);

/* units.c. A new unit has one hold; NULL without memory. */
struct ct_unit *ct_unit_create(struct ct_fold *fold, struct ct_fold_stream *stream);
struct ct_unit *ct_unit_of_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note);
bool ct_unit_append(struct ct_fold *fold, struct ct_unit *unit, const struct ct_record *record);
void ct_unit_release(struct ct_fold *fold, struct ct_unit *unit);

/* Hands a hold on `unit`, which may be NULL, to `leader`, so that neither is dropped without the other. */
void ct_unit_follow(struct ct_fold *fold, struct ct_unit *unit, struct ct_unit *leader);

/* Adds the unit and its followers to the totals now, and leaves it empty for those that still hold it. */
void ct_unit_settle(struct ct_fold *fold, struct ct_unit *unit);

/* Whether one more unit may be held. If not, the checkpoint says so. */
bool ct_fold_has_room(struct ct_fold *fold);

/* calls.c */
void ct_fold_take(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *record);

/* The call whose ENTER is `entry` in its unit. A last detail in its LEAVE counts like any other. */
struct ct_fold_call {
    struct ct_unit_record *entry, *end; /* `end` is past its last record */
    const struct ct_unit_record *status, *request;
    uint64_t site; /* of its operations */
    bool happened; /* it neither failed nor was a run of failed polls */
};
struct ct_fold_call ct_fold_call_at(const struct ct_unit *unit, uint32_t entry);

/* Steps through the call's operations; `*record` starts as NULL. */
bool ct_fold_next_operation(const struct ct_fold *fold, const struct ct_fold_call *call,
                            const struct ct_unit_record **record, struct ct_fold_operation *operation);

/* totals.c. `status` is the words of a CT_DETAIL_STATUS or CT_DETAIL_COMPLETE, or NULL. */
uint64_t *ct_fold_sums(struct ct_fold *fold, enum ct_total_kind kind, const uint64_t keys[CT_TOTAL_KEYS]);
void ct_fold_add_unit(struct ct_fold *fold, const struct ct_unit *unit);
void ct_fold_add_operations(struct ct_fold *fold, const struct ct_fold_call *call, const uint64_t *status);

/* One more run of a call that was captured into a graph. */
void ct_fold_add_replay(struct ct_fold *fold, const struct ct_fold_call *call);

/* The request of a persistent call is freed. */
void ct_fold_add_preparation(struct ct_fold *fold, const struct ct_fold_call *call);

/* requests.c */
void ct_fold_follow_requests(struct ct_fold *fold, struct ct_unit *unit, uint32_t entry);

/* launches.c */
void ct_fold_take_gpu_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note);
void ct_fold_add_work(struct ct_fold *fold, const struct ct_unit *work);

/* Divides a kernel's time among the operations on streams of the unit's calls. False if there are none. */
bool ct_fold_share_time(struct ct_fold *fold, const struct ct_unit *unit, uint64_t time, enum ct_total_clock clock);

/* plans.c */
void ct_fold_take_plugin_note(struct ct_fold *fold, struct ct_fold_stream *stream, const struct ct_record *note);
void ct_fold_add_plan(struct ct_fold *fold, const struct ct_unit *plan);

/* The call or group has ended. If it has launched anything, no plan will come for its other operations. */
void ct_fold_close_tickets(struct ct_fold *fold, struct ct_unit *unit);
