/* The numbered files that hold a process's events, so that the oldest can be deleted. */
#pragma once

#include "lib/journal/output.h"
#include "lib/journal/upkeep.h"

struct ct_segments {
    const char *stem;
    mode_t mode;
    struct ct_upkeep *upkeep;
    struct ct_output output; /* of the newest */
    uint64_t most_bytes;     /* that may wait for the agent */
};

/* `keep` is a size, CT_SIZE_ALL or CT_SIZE_AUTO. It makes no file yet. */
void ct_segments_open(struct ct_segments *segments, const char *stem, mode_t mode, uint64_t keep, struct ct_disk *disk,
                      struct ct_upkeep *upkeep);

/* Begins the next file, after one with so many bytes of events. Sets errno if that fails. */
bool ct_segments_advance(struct ct_segments *segments, uint64_t bytes);

/* Deletes what is over the limit, if no agent is going to. It may wait half a second for one that is far behind. */
void ct_segments_bound(struct ct_segments *segments);

/* For the end of the process: gives the agent a few seconds to bring the files within the limit. */
void ct_segments_await_agent(struct ct_segments *segments);
