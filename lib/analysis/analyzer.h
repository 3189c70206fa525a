/* An analysis is a table of functions, and a struct that they work on.
 *
 * Each task has one such struct as its *whole*, and each of its threads one more as its *part*. What is kept for each
 * process belongs to the whole, and the parts point to it: only one thread at a time reads a process. All else is added
 * up in the parts, and merged into the whole after the pass. The leader then merges the wholes of the other tasks into
 * its own. Merging must give the same result in any order, so that the result does not depend on the team. */
#pragma once

#include "lib/analysis/finding.h"
#include "lib/analysis/site_cache.h"
#include "lib/analysis/steps/steps.h"
#include "lib/base/window.h"
#include "lib/match/match.h"

/* What a part or a whole works with. Each has its own. */
struct ct_scope {
    struct ct_trace *trace;
    const struct ct_trace_info *info;
    struct ct_window window;
    struct ct_steps *steps; /* known before the pass, and the same for all */
    struct ct_site_cache sites;
};

/* The origin of a delay that commtrace itself caused. */
#define CT_ORIGIN_TRACER UINT32_MAX

/* Whose fault the waiting of an edge is. */
struct ct_charge {
    int64_t call_ns; /* the waiting that is new on its thread or stream */
    int64_t ns;      /* and of that, what is new on its rank: a rank that waits in two places at once waits once */
    /* So much of `ns` the partner only passed on from the process `origin`. The rest is its own doing. */
    int64_t inherited_ns;
    uint32_t origin;
};

struct ct_analysis;

/* Any of these may be NULL. */
struct ct_analyzer {
    /* `self` is zeroed. For the whole, `whole` is `self`. */
    void (*open)(void *self, void *whole, struct ct_scope *scope);
    void (*close)(void *self);

    /* These work on parts. The first sees all events, and the second the selected ones. */
    void (*any_events)(void *part, const struct ct_batch *batch);
    void (*events)(void *part, const struct ct_batch *batch);
    /* Gets every CT_EVENT_SAMPLE, selected or not, in order with the events of its process. */
    void (*sample)(void *part, const struct ct_event *event);
    /* Gets the transfers that have ended, of the selected ranks and times. With a choice of ranges there are none. */
    ct_transfer_fn *transfer;
    void (*message)(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive);
    void (*collective)(void *part, const struct ct_comm *comm, const struct ct_endpoint *const *members);

    /* These work on the whole. `wait` gets the selected waits in the leading task, in order, while the parts are at
     * work. */
    void (*wait)(void *whole, const struct ct_edge *edge, const struct ct_charge *charge);
    void (*pause)(void *whole);
    void (*dropped)(void *whole, const struct ct_process *process, const struct ct_total *total);

    /* `merge` adds what `save` wrote. `move` writes or reads what is kept for one process. */
    void (*save)(void *self, struct ct_wire *wire);
    void (*merge)(void *whole, struct ct_wire *wire);
    void (*move)(void *whole, uint32_t process, struct ct_wire *wire);

    /* Makes the rows of the leader's whole. */
    void (*finish)(void *whole);
    /* Once all have finished: adds to the findings of the analysis, which are an stb_ds array. */
    void (*judge)(void *whole, struct ct_analysis *analysis);
};
