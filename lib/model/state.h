/* What an open trace holds, and the steps that build it. Private to this package. */
#pragma once

#include <pthread.h>

#include "lib/base/map.h"
#include "lib/journal/reader.h"
#include "lib/model/event.h"
#include "lib/model/host_clock.h"
#include "lib/model/imported.h"
#include "lib/model/paths.h"

/* What a journal may ask for. The rest is left out and reported. docs/pairing.md lists them. */
#define CT_MAX_RANKS (1 << 20)       /* also the size of one communicator */
#define CT_MAX_MEMBERS (1 << 25)     /* of all communicators together */
#define CT_MAX_DEFINITIONS (1 << 22) /* per process */
#define CT_MAX_THREADS 4096          /* at once, per process */
#define CT_MAX_REGIONS (1 << 20)
#define CT_MAX_NAME 4096              /* bytes of one name; longer ones are cut */
#define CT_MAX_NAME_BYTES (128 << 20) /* of all regions together */
#define CT_MAX_WARNINGS 256           /* different ones, per process */

#define CT_ALL_LIBRARIES ((1U << CT_LIBRARY_COUNT) - 1)
#define CT_FIRST_GPU_KIND 64 /* of notes and definitions */

struct ct_function_info {
    const struct ct_region *region; /* NULL for a key that was not defined */
    uint32_t flags;
    uint8_t library, op, op_class;
};

/* A CT_DEFINE_OBJECT, and the place in a communicator that it came to mean. */
struct ct_binding {
    uint64_t handle, key, parent_key, ticks;
    const char *name;
    uint32_t size, remote_size, rank, flags;
    int32_t device;
    uint8_t library, kind;
    bool is_heir;               /* see admission.h, also for the number */
    const struct ct_comm *comm; /* NULL if it contradicts the other members */
    int32_t self;
    uint32_t comm_number; /* index + 1, until the communicators lie where they stay */
    uint32_t number;
};

/* A name, member list or topology, kept until the communicators are built. */
struct ct_binding_fact {
    enum ct_definition kind;
    uint64_t *words;
    size_t word_count;
    const char *text;
};

enum ct_change_kind {
    CT_CHANGE_OBJECT, /* value: index of the object */
    CT_CHANGE_THREAD, /* value: index of the stream that passes to a new thread */
    CT_CHANGE_PAUSE,
    CT_CHANGE_RESUME,
    CT_CHANGE_BLIND, /* CUPTI stops to time kernels; it takes turns with the next */
    CT_CHANGE_SIGHT,
    CT_CHANGE_DOUBT,        /* value: libraries whose operations are not all recorded from here on */
    CT_CHANGE_HIDDEN_WAITS, /* requests may end unseen from here on */
};

/* A definition that changes the meaning of the records after it. */
struct ct_change {
    int64_t ticks;
    enum ct_change_kind kind;
    uint32_t value;
};

/* Where a binary lay in a process, which only format 1 tells. */
struct ct_module {
    uint64_t begin, end, bias;
    struct ct_module_file *binary;
};

struct ct_thread_info {
    const char *name; /* or NULL */
    uint64_t id;
};

struct ct_warning_count {
    const char *message;
    uint64_t count, lost;
    bool is_announced;
};

struct ct_world {
    int32_t rank, size; /* size is 0 if there is none */
};

/* The journal behind a process. All arrays are of stb_ds. */
struct ct_recording {
    struct ct_process *process;
    struct ct_journal *journal;
    const char *folder; /* the output folder that holds it; interned */
    const char *host_name, *program, *command;
    uint64_t job, boot;
    struct ct_slurm_ids slurm;
    uint32_t pid, host;
    int32_t rank;
    bool counts_cycles, exited, has_mpi_threads, is_filtered, has_gpu_times, has_cupti, has_gpu_definitions,
        needs_gpu_stage;
    uint32_t incomplete, doubted_from_start;
    uint64_t first_ticks, last_ticks, kept_ticks;
    bool is_for_summary;
    uint32_t object_count;  /* with those that have retired; see admission.h */
    uint64_t objects_until; /* the ticks from which a summary has left all objects out, or 0 */
    struct ct_world launcher, worlds[CT_LIBRARY_COUNT];
    struct ct_function_info *functions; /* by key - CT_KEY_FIRST_FUNCTION */
    struct ct_thread_info *threads;     /* beside the journal's streams */
    struct ct_binding *objects;
    struct ct_binding_fact *facts;
    struct ct_change *changes; /* in order of time */
    struct ct_module *modules;
    struct ct_map domains;      /* to names */
    struct ct_map dropped;      /* see dropped.h */
    struct ct_map true_numbers; /* likewise */
    struct ct_total *totals;
    struct ct_imported_span *imported;          /* if its events come from an archive */
    struct ct_imported_span imported_transfers; /* whole values of struct ct_transfer */
    struct ct_earlier_pause *pauses;
    struct ct_map earlier_warnings; /* by interned message: what the checkpoint adds to its numbers, perhaps below 0 */
    bool has_unordered_replays; /* format 1 counted the dropped ones by their GPU records, which come in any order */

    /* Under the trace's lock. */
    struct ct_map locations;
    struct ct_warning_count *warnings;
};

struct ct_comm_state {
    uint64_t key;          /* the same whichever members are read */
    uint32_t first_member; /* members of all communicators are numbered through */
    uint32_t joined_count, listed_count;
    bool *joined; /* by position: the member's journal defines the communicator */
    const struct ct_recording *named_by;
    uint64_t most_dropped[2]; /* collectives that one member dropped: called ones, and replayed ones */
};

struct ct_trace {
    struct ct_trace_info info;
    struct ct_trace_options options;
    struct ct_team team;
    struct ct_recording *recordings; /* an stb_ds array, beside info.processes */
    struct ct_host *hosts;           /* an stb_ds array */
    struct ct_host_clock *clocks;
    struct ct_comm *comms; /* an stb_ds array, and so are its states */
    struct ct_comm_state *comm_states;
    struct ct_map binaries; /* of format 1 */
    struct ct_path_table paths;
    FILE *imported; /* or NULL */
    uint64_t journal_bytes;
    bool has_dropped, has_skipped; /* some process starts at a checkpoint; and need not have */
    uint64_t dropped_balance;      /* see ct_balance_of */
    _Atomic uint64_t orphans_balance;
    _Atomic bool has_open_orphan, has_selected_orphan;

    pthread_mutex_t lock; /* of what follows */
    void **kept;
    struct ct_map texts, regions;
    size_t name_bytes;
    struct ct_warning *job_warnings, *merged_warnings;
    size_t merged_count;
    bool warnings_changed;

    pthread_mutex_t site_lock;
    struct ct_sites *sites; /* NULL until the first one is asked for */
};

/* store.c. Memory and text that last until the trace is closed. After ct_trace_open, hold the lock for these two. */
void *ct_trace_allocate(struct ct_trace *trace, size_t count, size_t size) __attribute__((returns_nonnull));
const char *ct_trace_intern(struct ct_trace *trace, const char *text, size_t length);

/* These take the lock. The region is `wanted` with its name cleaned; past the limits, a common one of its kind. */
const struct ct_region *ct_trace_region(struct ct_trace *trace, const struct ct_region *wanted, size_t name_length);
const struct ct_location *ct_trace_location(struct ct_trace *trace, struct ct_recording *recording,
                                            const struct ct_location *wanted);
/* This task's copy of a location that another task has found, with the same index. */
const struct ct_location *ct_trace_adopt_location(struct ct_trace *trace, const struct ct_location *found);

/* warnings.c. These take the lock. A process's warning counts once, with the largest numbers that were given for it. */
void ct_trace_add_warning(struct ct_trace *trace, struct ct_recording *recording, struct ct_warning_count warning);
/* Adds the warnings of a blocked or full disk and of a missing end, and marks the recording as incomplete if need be.
 */
void ct_recording_warn_of_writing(struct ct_trace *trace, struct ct_recording *recording, enum ct_process_state state);
void ct_trace_add_job_warning(struct ct_trace *trace, const char *message, const int32_t *ranks, size_t rank_count);
void ct_trace_mark_incomplete(struct ct_trace *trace, struct ct_recording *recording, uint32_t libraries);

/* Adds up warnings with the same message pointer in an stb_ds array. */
void ct_warning_count_add(struct ct_warning_count **list, struct ct_warning_count warning);

/* A trace of one journal from its newest checkpoint up to this date on, or NULL. */
struct ct_trace *ct_trace_open_for_summary(const char *stem, uint64_t before_ns);

/* The steps of ct_trace_open, in order. */
void ct_recording_read_definitions(struct ct_trace *trace, struct ct_recording *recording);
bool ct_trace_check_one_job(struct ct_trace *trace, struct ct_error *error);
void ct_trace_assign_ranks(struct ct_trace *trace);
void ct_trace_find_hosts(struct ct_trace *trace);
void ct_trace_build_comms(struct ct_trace *trace);
void ct_recording_read_dropped(struct ct_trace *trace, struct ct_recording *recording);
void ct_trace_fit_clocks(struct ct_trace *trace);

/* Moves time 0 to the first record, and sets the processes' begin and end. Needed whenever a clock has changed. */
void ct_trace_settle_times(struct ct_trace *trace);
