/* The time that each rank spends in each NVTX range outside traced calls, to tell what a late rank is busy with. */
#pragma once

#include "lib/analysis/analyzer.h"

struct ct_work {
    struct ct_working_process *processes;
    size_t process_count;
    bool is_whole;
};

extern const struct ct_analyzer ct_work_analyzer;

/* The range in which `process` works the most beyond the mean of the others, and by how much; or NULL. */
const struct ct_region *ct_work_excess(const struct ct_work *work, uint32_t process, int64_t *ns);
