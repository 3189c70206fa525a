/* Plays a run again under a change, to tell how long it would then take. docs/replay.md has the method and its limits.
 *
 *     trail       during the pass, notes what each process did (acts) and what that needed of others
 *     stretches   chooses what to keep of a run that is too long to keep whole
 *     graph       makes points and inputs of that; streams adds the dependencies within a GPU
 *     savings     tells how a change alters each point's own time
 *     replay      follows those savings through the graph */
#pragma once

#include "lib/analysis/replay/change.h"
#include "lib/analysis/replay/graph.h"
#include "lib/analysis/selection.h"
#include "lib/analysis/waits/ranks.h"

/* POP's efficiencies, from 0 to 1, or -1 where unknown. The first is the product of the other three. */
struct ct_efficiencies {
    double parallel, load_balance, serialisation, transfer;
};

/* What the replay tells of every run. */
struct ct_outlook {
    int64_t balanced_ns;          /* or -1 */
    double replayed_share;        /* of the events; -1 if none were */
    const char *efficiencies_of;  /* "GPUs" if any computed, else "hosts"; NULL if they are unknown */
    struct ct_efficiencies chief; /* of those */
    struct ct_efficiencies host;
};

struct ct_replay {
    struct ct_trail trail; /* the analyzer's struct */
    struct ct_graph graph; /* without points if the run cannot be replayed */
    struct ct_outlook outlook;
};

/* In the leading task, when the analyzers have finished. `napped_ns` is NULL, or has for each process the time that it
 * slept between polls. */
void ct_replay_conclude(struct ct_replay *replay, const struct ct_selector *selector, const struct ct_ranks *ranks,
                        const int64_t *napped_ns);
void ct_replay_close(struct ct_replay *replay);
