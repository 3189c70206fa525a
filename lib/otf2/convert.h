/* Writes a trace as an OTF2 archive. docs/otf2.md says what the archive holds. */
#pragma once

#include <otf2/OTF2_Archive.h>

#include "lib/model/trace.h"

#define CT_OTF2_ANCHOR "traces.otf2"

/* Tasks that write one archive together. Each must make the same calls; task 0 leads. */
struct ct_otf2_team {
    unsigned task, task_count;
    void (*attach)(OTF2_Archive *archive); /* sets OTF2's collective callbacks */
    /* Returns to task 0 the bytes of all tasks in their order, from malloc, and none to the others. */
    void *(*gather)(const void *bytes, size_t size, size_t *total);
    void (*broadcast)(void *bytes, size_t size); /* from task 0 */
};

struct ct_otf2_options {
    const char *folder;       /* where the archive goes */
    const char *const *paths; /* as given to ct_trace_open: the archive is no more readable than their journals */
    size_t path_count;
    unsigned thread_count; /* 0: one per core */
    bool details;
    bool nccl_as_mpi;
    bool inter_comms;
    const struct ct_otf2_team *team; /* NULL for one process */
    /* libotf2 cannot go on after a failed write. This is then called, on any thread, and the process ends. */
    int (*fail)(const struct ct_error *error); /* returns the exit status */
};

/* Filled in for task 0 only. */
struct ct_otf2_summary {
    uint64_t event_count;
    char **warnings;        /* an stb_ds array of sentences */
    size_t announced_count; /* the first this many were printed by the job itself */
};

/* Replaces an archive that commtrace wrote, and nothing else. Changes the umask while it runs. A task that fails must
 * end its team, which would otherwise wait for it. */
bool ct_otf2_convert(struct ct_trace *trace, const struct ct_otf2_options *options, struct ct_otf2_summary *summary,
                     struct ct_error *error);
void ct_otf2_summary_free(struct ct_otf2_summary *summary);
