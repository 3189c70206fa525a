/* The agent's readings as counters, in a group for each GPU and port. */
#pragma once

#include "lib/base/window.h"
#include "lib/export/perfetto/packets.h"
#include "lib/model/trace.h"

/* Writes those that lie with this process. Their tracks have numbers from `first_track` on, and fewer than 2^16. */
void ct_perfetto_write_counters(struct ct_perfetto_packets *packets, const struct ct_trace *trace,
                                const struct ct_process *process, struct ct_window window, uint64_t first_track);
