/* A timeline of bounded size. Long events stay as they are; short neighbours are merged, as coarsely as needed. */
#pragma once

#include "lib/analysis/analyzer.h"

/* One event, or `count` short ones, of which `region`, `bytes` and `rank` describe the longest. */
struct ct_span {
    int64_t begin, end;
    int64_t busy_ns, longest_ns;
    uint64_t count, bytes;
    const struct ct_region *region; /* NULL for waiting */
    int32_t rank;                   /* the peer or root, or who caused the wait; or -1 */
    bool communicates;
    uint16_t flags; /* enum ct_event_flag */
};

/* The levels of a location: its calls or GPU work, the waiting within them, then its NVTX ranges by depth. */
enum {
    CT_LEVEL_EVENTS,
    CT_LEVEL_WAITS,
    CT_LEVEL_RANGES,
    CT_LEVEL_COUNT = CT_LEVEL_RANGES + 3,
};

struct ct_track {
    const struct ct_location *location; /* NULL if nothing on it was selected */
    struct ct_span *levels[CT_LEVEL_COUNT];
    uint32_t depth;
};

enum ct_arrow_kind {
    CT_ARROW_MESSAGE,
    CT_ARROW_RELEASE, /* from a late arrival to a rank that waited for it */
    CT_ARROW_KIND_COUNT,
};

struct ct_arrow {
    struct ct_location_id from, to;
    int64_t begin, end;
    uint64_t weight; /* bytes, or nanoseconds of waiting */
    uint64_t priority;
};

/* Arrays are stb_ds arrays. */
struct ct_timeline {
    struct ct_track **tracks; /* by process and location */
    int64_t grain_ns;         /* events shorter than this may have been merged; 0 if none were */
    /* An even sample of the messages, and the longest waits. */
    struct ct_arrow *arrows[CT_ARROW_KIND_COUNT];
    uint64_t arrows_seen[CT_ARROW_KIND_COUNT];

    struct ct_timeline *whole;
    const struct ct_trace_info *info;
    struct ct_track **wait_tracks; /* kept apart until the end, since another thread fills them */
    uint64_t least_priority[CT_ARROW_KIND_COUNT];
    _Atomic size_t span_count;
};

extern const struct ct_analyzer ct_timeline_analyzer;
