#include "lib/model/health.h"

#include <sys/param.h>

#include "lib/base/array.h"

#define THROTTLED_BELOW 0.9
#define REASON_BITS 8
#define HOLDING_REASONS                                                                                                \
    (CT_THROTTLE_SETTING | CT_THROTTLE_POWER_LIMIT | CT_THROTTLE_HARDWARE | CT_THROTTLE_HEAT |                         \
     CT_THROTTLE_GREAT_HEAT | CT_THROTTLE_POWER_BRAKE)

static const struct xid {
    uint64_t code;
    bool is_of_hardware;
    const char *meaning;
} xids[] = {
    {13, false, "an exception in a kernel"},
    {31, false, "a bad address in a kernel"},
    {43, false, "a program was stopped after its fault"},
    {45, false, "a program's work was cleared away"},
    {48, true, "an ECC error of two bits"},
    {63, true, "a row of memory was replaced"},
    {64, true, "a row of memory could not be replaced"},
    {74, true, "an NVLink error"},
    {79, true, "the GPU has fallen off the bus"},
    {92, true, "many ECC errors of one bit"},
    {94, true, "a memory error within one program"},
    {95, true, "a memory error that may touch every program"},
    {119, true, "the GPU's firmware does not answer"},
    {120, true, "an error in the GPU's firmware"},
};

static struct xid find_xid(uint64_t code)
{
    for (size_t i = 0; i < CT_LENGTH(xids); i++) {
        if (xids[i].code == code)
            return xids[i];
    }
    return (struct xid){code, code != 0, NULL};
}

bool ct_xid_is_of_hardware(uint64_t xid)
{
    return find_xid(xid).is_of_hardware;
}

const char *ct_xid_meaning(uint64_t xid)
{
    return find_xid(xid).meaning;
}

/* What is known of an instrument while its log is read. */
struct state {
    uint64_t at[CT_GAUGE_COUNT];
    uint64_t present;
    uint32_t reason_counts[REASON_BITS];
};

static void take_value(struct ct_health *health, struct ct_gauge_value value, uint64_t before, int64_t time)
{
    bool has_grown = ct_gauges[value.gauge].is_total && value.value > before;
    health->gain[value.gauge] += has_grown ? value.value - before : 0;
    if (value.gauge == CT_GAUGE_UNCORRECTED_ERRORS && has_grown && health->error_time == 0)
        health->error_time = time;
    if (value.gauge == CT_GAUGE_XID &&
        (health->xid == 0 || ct_xid_is_of_hardware(value.value) > ct_xid_is_of_hardware(health->xid))) {
        health->xid = value.value;
        health->error_time = time;
    }
}

static void take_clock(struct ct_health *health, struct state *state, int64_t time)
{
    double clock = (double)state->at[CT_GAUGE_SM_CLOCK];
    uint64_t reasons = state->at[CT_GAUGE_THROTTLE_REASONS], highest = state->at[CT_GAUGE_MOST_SM_CLOCK];
    bool is_throttled = (reasons & HOLDING_REASONS) && (highest == 0 || clock <= THROTTLED_BELOW * (double)highest);
    if (reasons & CT_THROTTLE_IDLE)
        return;
    health->busy_clock += (clock - health->busy_clock) / ++health->busy_readings;
    if (!is_throttled)
        return;
    health->throttled.begin = health->throttled_readings == 0 ? time : health->throttled.begin;
    health->throttled.end = time;
    health->throttled_clock += (clock - health->throttled_clock) / ++health->throttled_readings;
    health->reasons = 0;
    for (unsigned bit = 0; bit < REASON_BITS; bit++) {
        state->reason_counts[bit] += (reasons & HOLDING_REASONS) >> bit & 1;
        health->reasons |= (uint64_t)(3 * state->reason_counts[bit] >= health->throttled_readings) << bit;
    }
}

static void take_reading(struct ct_health *health, struct state *state, int64_t time)
{
    for (enum ct_gauge gauge = 0; gauge < CT_GAUGE_COUNT; gauge++) {
        uint64_t value = state->at[gauge];
        health->least[gauge] = ct_health_has(health, gauge) ? MIN(health->least[gauge], value) : value;
        health->most[gauge] = MAX(health->most[gauge], value);
    }
    health->present = state->present;
    health->readings++;
    health->shared_readings += state->at[CT_GAUGE_OTHER_PROCESSES] > 0;
    if (ct_health_has(health, CT_GAUGE_THROTTLE_REASONS))
        take_clock(health, state, time);
}

struct ct_health *ct_process_health(const struct ct_trace *trace, const struct ct_process *process,
                                    struct ct_window window)
{
    struct ct_gauge_log log;
    if (!ct_gauge_log_open(trace, process, &log))
        return NULL;
    struct ct_health *healths = NULL;
    struct state *states = NULL;
    while (ct_gauge_log_next(&log) && log.time < window.end) {
        for (size_t i = arrlenu(healths); i < arrlenu(log.instruments); i++) {
            arrput(healths, ((struct ct_health){.instrument = log.instruments[i], .host = process->host->index}));
            arrput(states, (struct state){0});
        }
        for (size_t i = 0; states != NULL && i < arrlenu(log.values); i++) {
            struct ct_gauge_value value = log.values[i];
            struct state *state = &states[value.instrument];
            if (log.time >= window.begin)
                take_value(&healths[value.instrument], value, state->at[value.gauge], MAX(log.time, 1));
            state->at[value.gauge] = value.value;
            state->present |= 1ULL << value.gauge;
        }
        for (size_t i = 0; log.time >= window.begin && i < arrlenu(healths); i++)
            take_reading(&healths[i], &states[i], log.time);
    }
    arrfree(states);
    ct_gauge_log_close(&log);
    return healths;
}
