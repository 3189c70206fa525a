/* The checkpoints in a journal's summary file, and the moment at which the next one is made. */
#pragma once

#include "lib/journal/reader.h"

struct ct_listed_checkpoint {
    struct ct_summary summary;
    uint64_t offset, size; /* of all its blocks */
};

/* An stb_ds array of the checkpoints that are all there, the oldest first. */
struct ct_listed_checkpoint *ct_checkpoints_list(int fd);

/* `hang` needs the last steps of a job to see its pace, and so begins about so many bytes before the end. Either the
 * newest checkpoint lies that far back, or the checkpoints lie so close together that it can take an earlier one. */
uint64_t ct_checkpoints_last_steps_bytes(const struct ct_summary *newest);

struct ct_journal_cut {
    uint64_t ticks;   /* the records before this time are those before the cut */
    bool is_as_asked; /* and not earlier */
    struct ct_file_position start;
    uint64_t bytes_before, bytes_after; /* of records, from the checkpoint at which the journal was opened */
    struct ct_block *resumes; /* an stb_ds array with a CT_BLOCK_RESUME for each stream. The caller frees it */
};

/* The time after which the busiest thread has about so many bytes, or 0 if it has fewer since the checkpoint. */
uint64_t ct_journal_time_before_end(const struct ct_journal *journal, uint64_t bytes);

/* Makes the journal end at `until`, or earlier where that would leave more than about `most_bytes` in some stream.
 * Every record before `until` must be in the files. UINT64_MAX says that no other will ever come. */
struct ct_journal_cut ct_journal_cut(struct ct_journal *journal, uint64_t until, uint64_t most_bytes);

/* Takes away all records but the definitions, and puts those of this checkpoint in their place. */
void ct_journal_replace(struct ct_journal *journal, const uint8_t *checkpoint, size_t size);
