/* What the readings of a GPU or a port come to over a stretch of time. */
#pragma once

#include "lib/base/window.h"
#include "lib/model/gauges.h"

/* It has no pointers, so its bytes can go from task to task. */
struct ct_health {
    struct ct_instrument instrument;
    uint32_t host;
    uint32_t readings;
    uint64_t present;               /* a bit for each enum ct_gauge that was read */
    uint64_t gain[CT_GAUGE_COUNT];  /* by how much a total grew */
    uint64_t least[CT_GAUGE_COUNT]; /* of a level */
    uint64_t most[CT_GAUGE_COUNT];

    /* Of a GPU. It is busy unless NVML calls it idle, and throttled while something holds its clock a tenth or more
     * below the highest. */
    uint32_t busy_readings, throttled_readings, shared_readings;
    double busy_clock, throttled_clock; /* means, in MHz */
    uint64_t reasons;                   /* enum ct_throttle_reason, of most throttled readings */
    struct ct_window throttled;         /* from the first such reading to the last */

    /* The gravest Xid error, and the first of those. Those that a program causes are the least grave. */
    uint64_t xid;
    int64_t error_time; /* of that, or else of the first uncorrected ECC error; 0 if there is neither */
};

/* Of the instruments whose readings lie with this process, as a new stb_ds array. */
struct ct_health *ct_process_health(const struct ct_trace *trace, const struct ct_process *process,
                                    struct ct_window window);

static inline bool ct_health_has(const struct ct_health *health, enum ct_gauge gauge)
{
    return health->present & 1ULL << gauge;
}

/* Whether an Xid error tells of the GPU, and not of a fault in a program. */
bool ct_xid_is_of_hardware(uint64_t xid);

/* A few words, or NULL. */
const char *ct_xid_meaning(uint64_t xid);
