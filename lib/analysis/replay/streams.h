/* Infers what a process's streams waited for, and what its host waited for on them. Journals have the launches, but not
 * CUDA's events, so this goes by the order of the launches and by the times. */
#pragma once

#include "lib/analysis/replay/trail.h"

/* The act `waiter` needed the act `awaited` to have reached `time`: before it could begin if it is on a stream, and
 * before it could end if it is a call. */
struct ct_handover {
    uint32_t waiter, awaited;
    int64_t time;
};

/* `acts` is sorted by lane and time. Returns an stb_ds array. */
struct ct_handover *ct_streams_infer(const struct ct_act *acts);

/* For a process of which only communication was recorded. If its streams ran dry while the host was between two calls,
 * the host is taken to have waited for them. This shortens the work in `acts`, and returns an stb_ds array of the
 * waits.
 */
struct ct_act *ct_streams_infer_waits(struct ct_act *acts);
