#include "lib/format/process.h"

#include <inttypes.h>
#include <stdio.h>

bool ct_slurm_name(const struct ct_slurm_ids *ids, char name[CT_SLURM_NAME_SIZE])
{
    int used = ids->array_job != 0
                   ? snprintf(name, CT_SLURM_NAME_SIZE, "%" PRIu64 "_%" PRIu64, ids->array_job, ids->array_task)
                   : snprintf(name, CT_SLURM_NAME_SIZE, "%" PRIu64, ids->job);
    if (ids->step != 0)
        snprintf(name + used, CT_SLURM_NAME_SIZE - (size_t)used, ".%" PRIu64, ids->step - 1);
    return ids->job != 0;
}
