/* Sums up a journal as it grows, as checkpoints in its summary file. docs/long-runs.md tells how. Nothing is kept in
 * memory from one checkpoint to the next, so any process may go on where another has stopped, though only one at a
 * time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct ct_summary_order {
    const char *stem;
    mode_t mode;
    uint64_t until_ticks;   /* every record before this time is in the files. UINT64_MAX: no other will come */
    uint64_t most_bytes;    /* to read of each stream, which bounds time and memory */
    bool leaves_last_steps; /* see ct_checkpoints_last_steps_bytes */
    const _Atomic bool *is_called_off; /* or NULL. Once it is set, no checkpoint is written */
};

struct ct_summary_progress {
    bool is_complete;    /* `most_bytes` did not hold the checkpoint back */
    uint64_t read_bytes; /* of events since the checkpoint before */
    uint64_t left_bytes; /* of events after it */
    uint64_t cost_bytes; /* any checkpoint of this journal costs about as much as so many bytes of events */
};

/* Reads on from the newest checkpoint, and adds one. False if the journal cannot be read, or its summary written. */
bool ct_summary_add(const struct ct_summary_order *order, struct ct_summary_progress *progress);

/* The number of the oldest file that has to stay, if reading is to begin as early in file `wanted` as a checkpoint
 * allows, and at least `least_bytes` of events before the newest checkpoint. 0 if all have to stay. */
uint64_t ct_summary_first_needed(const char *stem, uint64_t wanted, uint64_t least_bytes);

/* Takes out the checkpoints that need files before `oldest_file`, and those that lie close to others. */
void ct_summary_thin(const char *stem, uint64_t oldest_file);

/* Copies the events between two dates to a journal of their own at `destination`, a stem. It begins at the checkpoint
 * before `begin_ns`, and ends early after `order->most_bytes`. False if that journal cannot be written. */
bool ct_summary_spare(const struct ct_summary_order *order, uint64_t begin_ns, uint64_t end_ns,
                      const char *destination);
