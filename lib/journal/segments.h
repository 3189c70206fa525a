/* The numbered files that hold a process's newest events under COMMTRACE_KEEP. */
#pragma once

#include "lib/journal/keep/fold.h"
#include "lib/journal/output.h"

#define CT_SEGMENTS_PER_KEEP 16

struct ct_segments {
    const char *stem;
    mode_t mode;
    uint64_t keep;
    struct ct_fold *fold;
    struct ct_output output; /* of the newest */
    uint64_t oldest, newest;
    off_t checkpoint_size;
    int code;
    uint64_t sizes[2 * CT_SEGMENTS_PER_KEEP]; /* by number, going round */
};

/* These set errno when they fail. */
bool ct_segments_open(struct ct_segments *segments, const char *stem, mode_t mode, uint64_t keep, struct ct_disk *disk);
bool ct_segments_is_due(const struct ct_segments *segments);

/* Begins the next file with a checkpoint, and then deletes those that are no longer needed. */
bool ct_segments_advance(struct ct_segments *segments);
