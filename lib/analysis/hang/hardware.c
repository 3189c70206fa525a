#include "lib/analysis/hang/hardware.h"

#include "lib/team/share.h"

struct use {
    int32_t rank;
    uint32_t host;
    struct ct_device device;
};

/* Both are stb_ds arrays. */
struct survey {
    struct ct_health *healths;
    struct use *uses;
};

static bool has_errors(const struct ct_health *health)
{
    return health->xid != 0 || health->gain[CT_GAUGE_UNCORRECTED_ERRORS] > 0 || health->gain[CT_GAUGE_LINK_DOWNS] > 0;
}

static void read_process(struct ct_trace *trace, const struct ct_process *process, struct survey *survey)
{
    struct ct_health *healths = ct_process_health(trace, process, (struct ct_window){INT64_MIN, INT64_MAX});
    struct ct_device *devices = ct_process_devices(trace, process);
    for (size_t i = 0; i < arrlenu(healths); i++) {
        if (has_errors(&healths[i]))
            arrput(survey->healths, healths[i]);
    }
    for (size_t i = 0; i < arrlenu(devices); i++)
        arrput(survey->uses, ((struct use){process->rank, process->host->index, devices[i]}));
    arrfree(healths);
    arrfree(devices);
}

static void exchange(void *context, struct ct_wire *wire)
{
    struct survey *whole = context, other = *whole;
    CT_WIRE_ARRAY(wire, other.healths);
    CT_WIRE_ARRAY(wire, other.uses);
    if (!wire->is_read)
        return;
    for (size_t i = 0; i < arrlenu(other.healths); i++)
        arrput(whole->healths, other.healths[i]);
    for (size_t i = 0; i < arrlenu(other.uses); i++)
        arrput(whole->uses, other.uses[i]);
    arrfree(other.healths);
    arrfree(other.uses);
}

static int compare_errors(const void *left, const void *right)
{
    const struct ct_hang_error *a = left, *b = right;
    int order = ct_array_order(a->health.error_time, b->health.error_time);
    order = order ? order : ct_array_order(a->health.host, b->health.host);
    return order ? order : strcmp(a->health.instrument.name, b->health.instrument.name);
}

struct ct_hang_error *ct_hang_collect_errors(struct ct_trace *trace)
{
    const struct ct_trace_info *info = ct_trace_info(trace);
    struct survey survey = {0};
    for (size_t i = 0; i < info->process_count; i++) {
        if (info->processes[i].task == ct_trace_team(trace)->task)
            read_process(trace, &info->processes[i], &survey);
    }
    ct_trace_gather(trace, false, exchange, exchange, &survey);
    struct ct_hang_error *errors = NULL;
    for (const struct ct_health *health = survey.healths; health != survey.healths + arrlen(survey.healths); health++) {
        struct ct_hang_error error = {*health, &info->hosts[health->host], NULL};
        for (const struct use *use = survey.uses; use != survey.uses + arrlen(survey.uses); use++) {
            if (use->host == health->host && strcmp(use->device.address, health->instrument.address) == 0)
                arrput(error.ranks, use->rank);
        }
        ct_hang_ranks_settle(error.ranks);
        arrput(errors, error);
    }
    arrfree(survey.healths);
    arrfree(survey.uses);
    ct_array_sort(errors, sizeof *errors, compare_errors);
    return errors;
}

void ct_hang_errors_free(struct ct_hang_error *errors)
{
    for (size_t i = 0; i < arrlenu(errors); i++)
        arrfree(errors[i].ranks);
    arrfree(errors);
}
