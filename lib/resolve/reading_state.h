/* The inside of a pass over one process, for the parts of this package that must be fast. */
#pragma once

#include "lib/model/state.h"
#include "lib/resolve/reading.h"

#define CT_RECENT_REGIONS 64

struct ct_reading {
    struct ct_trace *trace;
    struct ct_recording *recording;
    struct ct_host_clock clock;
    struct ct_ledger *ledger; /* NULL unless a checkpoint is being made */
    uint64_t last_id;
    uint32_t doubted; /* libraries of which operations may have been missed so far */
    struct ct_map sequences;
    struct ct_map objects_by_key; /* filled on first use */
    struct ct_warning_count *warnings;
    struct ct_map_entry *recent_regions; /* spare repeated names the lock */
};

void ct_reading_open(struct ct_trace *trace, const struct ct_process *process, struct ct_reading *reading);
void ct_reading_close(struct ct_reading *reading);

/* Hands the warnings found so far to the trace. */
void ct_reading_publish(struct ct_reading *reading);

/* Operations of these libraries may be missing from here on. */
void ct_reading_doubt(struct ct_reading *reading, uint32_t libraries);
