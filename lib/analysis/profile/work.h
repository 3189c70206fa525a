/* The time that each rank spends in each NVTX range outside traced calls, to tell what a late rank is busy with. */
#pragma once

#include "lib/model/event.h"

/* Starts zeroed. */
struct ct_work {
    struct ct_working_process *processes;
    const struct ct_region **ranges; /* the first few hundred names */
    uint32_t *range_numbers;         /* by region; from 1 */
};

/* Must be shown every event. */
void ct_work_read(struct ct_work *work, const struct ct_event *event, bool is_selected);

/* The range in which `process` works the most beyond the mean of the others, and by how much; or NULL. */
const struct ct_region *ct_work_excess(const struct ct_work *work, uint32_t process, size_t process_count, int64_t *ns);
void ct_work_close(struct ct_work *work);
