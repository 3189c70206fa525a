#include "lib/gpu/migrations.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/gpu/cupti.h"
#include "lib/record/record.h"

static atomic_bool are_counted, are_refused, has_managed_memory;

/* The latest time in which none was wanted. Its records come later, as late as in the next sample. */
static _Atomic uint64_t gap_begin, gap_end;

void ct_migrations_expect(void)
{
    has_managed_memory = true;
    if (ct_options()->gpu == CT_GPU_FULL && are_refused)
        ct_record_limitation("CUPTI cannot report migrations of managed memory here, as under MPS or between GPUs "
                             "without peer access. The rest of the GPU's work is recorded");
}

static bool enable_counters(void)
{
    enum {
        SCOPE = CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES
    };
    struct ct_cupti_counter counters[] = {
        {SCOPE, CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, .enable = 1},
        {SCOPE, CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, .enable = 1},
        {SCOPE, CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD, .enable = 1},
    };
    return ct_cupti.ActivityConfigureUnifiedMemoryCounter(counters, CT_LENGTH(counters)) == CT_CUPTI_SUCCESS &&
           ct_cupti.ActivityEnable(CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) == CT_CUPTI_SUCCESS;
}

/* Variables that are declared managed come with no allocation, and only the full mode looks out for those. */
void ct_migrations_begin(void)
{
    if (gap_end == UINT64_MAX)
        gap_end = ct_clock_now();
    if (are_counted || !(has_managed_memory || ct_options()->gpu == CT_GPU_FULL))
        return;
    are_counted = enable_counters();
    are_refused = !are_counted;
}

void ct_migrations_end(void)
{
    gap_begin = ct_clock_now();
    gap_end = UINT64_MAX;
}

bool ct_migrations_are_wanted_at(uint64_t time)
{
    has_managed_memory = true;
    return time >= gap_end || time < gap_begin;
}

void ct_migrations_step_aside(void)
{
    if (has_managed_memory)
        ct_migrations_give_up();
}

void ct_migrations_give_up(void)
{
    if (atomic_exchange(&are_counted, false))
        ct_cupti.ActivityDisable(CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}
