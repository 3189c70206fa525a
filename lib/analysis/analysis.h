/* Everything that a report says about a trace, from one pass over its events. */
#pragma once

#include "lib/analysis/findings.h"
#include "lib/analysis/links/gpus.h"
#include "lib/analysis/links/links.h"
#include "lib/analysis/profile/bandwidth.h"
#include "lib/analysis/profile/matrix.h"
#include "lib/analysis/profile/parts.h"
#include "lib/analysis/profile/profile.h"
#include "lib/analysis/profile/work.h"
#include "lib/analysis/replay/replay.h"
#include "lib/analysis/selection.h"
#include "lib/analysis/slow/slowness.h"
#include "lib/analysis/steps/ledger.h"
#include "lib/analysis/steps/roles.h"
#include "lib/analysis/timeline.h"
#include "lib/analysis/waits/ranks.h"

/* Its pointers hold until ct_analysis_close, which must come before ct_trace_close. */
struct ct_analysis {
    struct ct_trace *trace;
    struct ct_scope scope;
    struct ct_selector selector;
    struct ct_profile profile;
    struct ct_bandwidth bandwidth;
    struct ct_matrix matrix;
    struct ct_ranks ranks;
    struct ct_parts parts;
    struct ct_suspicious suspicious;
    struct ct_work work;
    struct ct_steps steps;
    struct ct_ledger ledger;
    struct ct_roles roles;
    struct ct_replay replay;
    struct ct_links links;
    struct ct_gpus gpus;
    struct ct_timeline timeline;

    struct ct_finding *findings; /* an stb_ds array; the next two hold details of them */
    struct ct_slowness **slownesses;
    struct ct_suspicion_sum suspicion_sums[CT_SUSPICION_COUNT];

    bool has_timeline;
    bool left_out_dropped; /* COMMTRACE_KEEP dropped calls, whose sums cannot be split by time or range */
};

/* All tasks of the trace's team call this, and the leader gets the results. `analysis` must stay where it is. Close it
 * even if this fails. */
bool ct_analysis_run(struct ct_trace *trace, const struct ct_selection *selection, bool with_timeline,
                     struct ct_analysis *analysis, struct ct_error *error);
void ct_analysis_close(struct ct_analysis *analysis);
