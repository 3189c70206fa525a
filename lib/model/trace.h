/* A recorded job: its processes, communicators and clocks. Everything offline reads journals through this package.
 *
 * Times are nanoseconds on one clock for all hosts, from the start of the trace. All text is valid UTF-8 without
 * control characters (see ct_text_clean). All pointers hold until ct_trace_close. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"
#include "lib/format/process.h"
#include "lib/format/records.h"
#include "lib/format/vocabulary.h"
#include "lib/team/team.h"

struct ct_host {
    uint32_t index;
    const char *name;
    bool clock_is_fitted;    /* false if nothing ties it to the first host but the wall clocks */
    int64_t clock_error_ns;  /* the most that its times can be off against the first host's, if fitted */
    int64_t clock_offset_ns; /* how far its wall clock was ahead of the first host's at its start */
    double clock_drift_ppm;  /* how much faster its clock ran */
};

enum ct_process_state {
    CT_PROCESS_EXITED,  /* reached exit() */
    CT_PROCESS_RUNNING, /* seen alive on this host, or its journal is still growing */
    CT_PROCESS_DEAD,    /* ended without exit(), and its spool or the agent proves it */
    CT_PROCESS_SILENT,  /* its journal just stops: dead or frozen, and its last second may be missing */
};

/* What the agent on a process's host saw of its end. It notes every end but an exit with 0. */
struct ct_process_death {
    bool is_known;
    /* If so, `time` is within a quarter of a second of the last sign of life, and such deaths on one host came in the
     * order of their times. If not, the process died between the two: its core dump was long, or the agent was late. */
    bool is_exact;
    int64_t time;        /* when the system reported it gone */
    int signal;          /* that killed it; 0 if none did, or the system did not tell */
    int exit_status;     /* likewise */
    bool has_left_first; /* its launcher lost it while the other ranks of its host still lived */
};

/* The longest time from the end of a call to the end of its thread's next one. */
struct ct_earlier_pause {
    const struct ct_region *function;
    uint64_t site;
    int64_t longest;
    uint32_t sign; /* enum ct_pause_sign */
};

struct ct_blind_stretch {
    int64_t begin, end;
    int64_t earlier_ns; /* in the stretches before it */
};

struct ct_process {
    uint32_t index;
    /* The global rank: MPI's, else the launcher's, else that in its largest NCCL or NVSHMEM communicator, else the next
     * free number. Unique in the trace. */
    int32_t rank;
    const struct ct_host *host;
    uint32_t pid;
    const char *program;
    const char *command; /* without the values of its arguments, unless COMMTRACE_ARGUMENTS asked for them */
    struct ct_slurm_ids slurm;
    enum ct_process_state state;
    int64_t begin, end; /* `end` is when it was last known to be alive */
    struct ct_process_death death;
    /* 0, or the time up to which its events were dropped or skipped, but for those that later ones depend on. That
     * alone does not make it `incomplete`. */
    int64_t kept_from;
    const struct ct_earlier_pause *earlier_pauses; /* before that time; only long ones */
    size_t earlier_pause_count;
    /* A bit per enum ct_library whose communication is not all here (filter, pause, damage, loss), so that sequence
     * numbers and the pairing of messages cannot be trusted. */
    _Atomic uint32_t incomplete;
    unsigned task;          /* of the team, which alone can read its events */
    int32_t launched_count; /* how many processes its launcher started, or 0 */
    bool is_filtered;       /* the calls of some function were left out */
    bool has_gpu_times;
    bool has_mpi_threads;                 /* MPI_THREAD_MULTIPLE */
    const struct ct_blind_stretch *blind; /* in order; see blind.h */
    size_t blind_count;
    uint64_t journal_bytes;
};

struct ct_member {
    int32_t rank;                     /* global; -1 if unknown */
    const struct ct_process *process; /* NULL if it left no journal */
};

struct ct_dimension {
    uint32_t size;
    bool periodic;
};

/* A communicator, team, window or file. */
struct ct_comm {
    uint32_t index;
    enum ct_library library;
    enum ct_object_kind kind;
    uint32_t flags;   /* CT_OBJECT_WORLD, CT_OBJECT_SELF, CT_OBJECT_INTER */
    const char *name; /* the user's, else made up; never empty */
    const struct ct_comm *parent;
    /* By rank within it. An inter-communicator lists its first group and then its second. */
    const struct ct_member *members;
    uint32_t size, first_group_size; /* equal, but for an inter-communicator */
    const struct ct_dimension *dimensions;
    uint32_t dimension_count;
};

/* Something that makes figures doubtful: lost or damaged records, absent ranks, a filter. */
struct ct_warning {
    const char *message; /* a whole sentence; equal ones from several ranks are merged */
    const int32_t *ranks;
    size_t rank_count;
    uint64_t lost_records;
    bool is_announced; /* the processes printed it themselves as they ran */
};

struct ct_trace_info {
    const char *folder;   /* the first one given */
    uint64_t realtime_ns; /* the date of time 0 */
    int64_t duration;
    int32_t rank_count; /* absent ranks included; every global rank is below it */
    const struct ct_host *hosts;
    size_t host_count;
    const struct ct_process *processes; /* by rank */
    size_t process_count;
    const struct ct_comm *comms; /* parents first; the same order in every run of the reader */
    size_t comm_count;
};

/* Called from time to time, by any thread but one at once, with the journal bytes read so far in a named phase. */
typedef void ct_progress_fn(const char *phase, uint64_t done, uint64_t total);

/* A reader that needs only the later part of a run can start each process at a checkpoint. */
struct ct_skip {
    enum {
        CT_SKIP_NOTHING,
        CT_SKIP_TO_END,    /* for what is open or wrong where the journals end */
        CT_SKIP_TO_WINDOW, /* for the events from `begin` on */
    } kind;
    int64_t begin;
    unsigned back;      /* start so many checkpoints earlier */
    uint64_t before_ns; /* 0, or for CT_SKIP_TO_END: the date that the checkpoints may have at the latest */
    /* The first and the last process are read whole, so that steps are counted from the start of the run. */
    bool spares_first_and_last;
};

struct ct_trace_options {
    ct_progress_fn *progress;     /* or NULL */
    unsigned thread_count;        /* 0: one for each core */
    const struct ct_tasks *tasks; /* NULL, unless the reader is one task of several */
    struct ct_skip skip;
};

struct ct_trace;

/* Each path is an output folder or its traces.otf2. Several must be parts of one job. */
bool ct_trace_open(const char *const *paths, size_t path_count, const struct ct_trace_options *options,
                   struct ct_trace **trace, struct ct_error *error);
void ct_trace_close(struct ct_trace *trace);
const struct ct_trace_info *ct_trace_info(const struct ct_trace *trace);
struct ct_team *ct_trace_team(struct ct_trace *trace);

/* All tasks ask this after a pass. If false, something that was skipped bears on its result: open the trace again with
 * ct_skip_less, which after a few tries skips nothing. */
bool ct_trace_skipped_safely(struct ct_trace *trace);
struct ct_skip ct_skip_less(struct ct_skip skip);

/* Reports that so much of a phase is done, from 0 to 1. Any thread may, but only one at a time. */
void ct_trace_progress(const struct ct_trace *trace, const char *phase, double share);

/* Ask after reading the events: resolvers add what they find and correct, once however often a process is read. */
const struct ct_warning *ct_trace_warnings(struct ct_trace *trace, size_t *count);
