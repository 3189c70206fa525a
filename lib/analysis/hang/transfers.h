/* Finds data that has left one rank and does not reach another, although that one waits for it. */
#pragma once

#include "lib/analysis/hang/state.h"

struct ct_hang_links *ct_hang_links_open(const struct ct_trace_info *info);
void ct_hang_links_close(struct ct_hang_links *links);

/* On any thread of the pass. */
void ct_hang_links_take(struct ct_hang_links *links, const struct ct_transfer *transfer);

/* All tasks call this after the pass. The leader gets all links. */
void ct_hang_links_collect(struct ct_hang_state *state);

/* By what NCCL's proxy tells, which is proof. */
bool ct_hang_find_stopped_transfer(const struct ct_hang_state *state, struct ct_hang_finding *finding);

/* By a message that both its ranks have long waited for. That is the explanation only if there is no other. */
bool ct_hang_find_stopped_message(const struct ct_hang_state *state, struct ct_hang_finding *finding);
