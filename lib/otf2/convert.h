/* Writes a trace as an OTF2 archive. docs/otf2.md says what the archive holds. */
#pragma once

#include <otf2/OTF2_Archive.h>

#include "lib/model/trace.h"

#define CT_OTF2_ANCHOR "traces.otf2"

struct ct_otf2_options {
    const char *folder;       /* where the archive goes */
    const char *const *paths; /* as given to ct_trace_open: the archive is no more readable than their journals */
    size_t path_count;
    bool details;
    bool nccl_as_mpi;
    bool inter_comms;
    void (*attach)(OTF2_Archive *archive); /* sets OTF2's collective callbacks for a team of tasks; else NULL */
    /* libotf2 cannot go on after a failed write. This is then called, on any thread, and the process ends. */
    int (*fail)(const struct ct_error *error); /* returns the exit status */
};

/* Filled in for task 0 only. */
struct ct_otf2_summary {
    uint64_t event_count;
    char **warnings;        /* an stb_ds array of sentences */
    size_t announced_count; /* the first this many were printed by the job itself */
};

/* All tasks of the trace's team write it together. Replaces an archive that commtrace wrote, and nothing else. Changes
 * the umask while it runs. A task that fails must end its team, which would otherwise wait for it. */
bool ct_otf2_convert(struct ct_trace *trace, const struct ct_otf2_options *options, struct ct_otf2_summary *summary,
                     struct ct_error *error);
void ct_otf2_summary_free(struct ct_otf2_summary *summary);
