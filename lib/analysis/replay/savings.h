/* Works out how much of its own time each point saves under a change. */
#pragma once

#include "lib/analysis/replay/change.h"
#include "lib/analysis/replay/graph.h"

/* A piece of work, or a transfer. */
struct ct_piece {
    uint32_t likeness, point;
    float ns;
};

/* Returns an stb_ds array, with like pieces together and the shortest first. */
struct ct_piece *ct_savings_sort(const struct ct_graph *graph, struct ct_team *team);

/* `saved` has a zero for each point. `pieces` is needed for CT_CHANGE_WORK and CT_CHANGE_TRANSFERS. Returns false if
 * the graph has nothing to take as a model.
 *
 * Work is evened out among like pieces. With `across_kinds`, the processes are then also brought to the same total. */
bool ct_savings_find(const struct ct_graph *graph, const struct ct_piece *pieces, const struct ct_change *change,
                     bool across_kinds, int64_t *saved);
