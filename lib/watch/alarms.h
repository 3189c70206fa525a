/* Turns what look after look finds into alarms that are raised once and ended once. What is wrong with a job is for
 * the analyses to say; this only decides what is worth waking somebody for. docs/watch.md gives the rules. */
#pragma once

#include <jansson.h>

#include "lib/analysis/hang/hang.h"
#include "lib/table/report.h"

#define CT_MOST_ALARMS 64

struct ct_alarm {
    json_t *object; /* as it was raised, or as it was last seen if it is only suspected */
    bool is_hang, is_raised;
    bool is_seen; /* in the present look */
    int32_t *ranks;
    enum ct_finding_kind kind;
    enum ct_hang_verdict verdict;

    /* Of a finding. */
    enum ct_slow_cause cause;
    uint64_t held_until; /* the date up to which it is known to have held */
    int64_t last_step;   /* likewise, or -1 */
    int64_t slow_ns;     /* of a slowdown: steps that take longer are still slow */
};

/* Gets each alarm that is raised, each "update" of its cause, and each "resolved". */
typedef void ct_alarm_fn(void *context, json_t *event);

struct ct_alarms {
    ct_alarm_fn *tell;
    void *context;

    struct ct_alarm *list; /* an stb_ds array */
    json_int_t count;      /* of all that were ever raised */
    uint64_t judged_until; /* the date of the end of the last look */
    bool has_suspicion;    /* something has been seen once, and the next look should come soon */
};

/* What one look has found. */
struct ct_sighting {
    const struct ct_report *report;
    const struct ct_hang *hang;
    json_t *hang_object; /* as `hang --json` gives it; NULL unless the verdict is urgent */
    bool is_final;       /* no look will follow soon that could confirm it */
};

void ct_alarms_judge(struct ct_alarms *alarms, const struct ct_sighting *sighting);

/* Ends every alarm, for a reason such as "restarted". */
void ct_alarms_end_all(struct ct_alarms *alarms, const char *reason);
void ct_alarms_free(struct ct_alarms *alarms);

/* The kind of a finding, or the verdict of a hang, from the object of its alarm. */
const char *ct_alarm_name(const json_t *object);
