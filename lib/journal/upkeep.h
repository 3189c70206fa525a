/* What the drain and the agent tell each other about a journal's files. It lies in the header of the spool. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum ct_closing {
    CT_CLOSING_NOT_YET,
    CT_CLOSING_ASKED, /* all records are written, and the process waits for the files to be within their limit */
    CT_CLOSING_DONE,
};

struct ct_upkeep {
    _Atomic uint64_t agent_due_ns; /* by CLOCK_MONOTONIC: until then, the drain leaves the deleting to the agent */
    _Atomic uint64_t summed_at_ns; /* when the agent last got on, or last saw the files within their limit */

    _Atomic uint64_t keep_bytes, segment_bytes; /* the limit for all numbered files, and the usual size of one */
    _Atomic uint64_t oldest_file, newest_file;
    _Atomic uint64_t file_bytes; /* of the events in all files but the newest */

    /* Every record before this time is in the files, and they hold at least so many bytes of events. */
    _Atomic uint64_t written_ticks, written_bytes;
    _Atomic uint32_t closing; /* enum ct_closing */
};

/* `out` has PATH_MAX bytes. */
bool ct_numbered_path(const char *stem, uint64_t number, char *out);

/* The size of a numbered file, or 0 if it is gone. */
uint64_t ct_numbered_size(const char *stem, uint64_t number);

/* Whether the files leave no room for a whole newest one within this limit. */
bool ct_upkeep_exceeds(const struct ct_upkeep *upkeep, uint64_t limit);

/* Deletes the oldest numbered file, unless its number is `wanted` or more. Returns whether it is gone. */
bool ct_upkeep_drop(struct ct_upkeep *upkeep, const char *stem, uint64_t wanted);
